//! Options whose value is one of a few words. The types themselves know nothing of clap.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::disclosure::{Accounting, Kind, Sensitivity};
use crate::values::Engine;

// `--accounting`, for every command that works out a price.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct AccountingArg {
    /// How calls are priced
    #[arg(long, value_parser = accounting(), default_value = "standard", env = "PINHOLE_ACCOUNTING")]
    pub accounting: Accounting,
}

fn accounting() -> impl TypedValueParser<Value = Accounting> {
    let help = |accounting| match accounting {
        Accounting::Standard => "Whole bits: those of the answer, 4 for timing and 1 for status",
        Accounting::Exact => "The outcomes that a call really has; allows deadlineMs and fallback",
    };
    one_of(&[Accounting::Standard, Accounting::Exact], move |value| {
        PossibleValue::new(value.name()).help(help(value))
    })
}

pub fn sensitivity() -> impl TypedValueParser<Value = Sensitivity> {
    let help = |sensitivity| match sensitivity {
        Sensitivity::Trusted => "Unmetered, and free-form strings are allowed",
        Sensitivity::Public => "Unmetered",
        Sensitivity::Internal => "64 bits a run",
        Sensitivity::Confidential => "8 bits a run",
        Sensitivity::Sealed => "Never fetched, and no call is admitted",
    };
    one_of(&Sensitivity::ALL, move |value| PossibleValue::new(value.name()).help(help(value)))
}

pub fn engine() -> impl TypedValueParser<Value = Engine> {
    one_of(&Engine::ALL, |value| value.name().into())
}

pub fn kind() -> impl TypedValueParser<Value = Kind> {
    one_of(&[Kind::Script, Kind::Agent], |value| value.name().into())
}

fn one_of<T: Copy + Send + Sync + 'static>(
    values: &'static [T],
    word: impl Fn(T) -> PossibleValue + Copy + Send + Sync + 'static,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().copied().map(word)).try_map(move |written| {
        let mut values = values.iter().copied();
        values.find(|&value| word(value).get_name() == written).ok_or("not one of the choices")
    })
}
