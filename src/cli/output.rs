//! Printing to standard output. Whatever is printed here is first made safe for a terminal, so a
//! command need not know which of its words came from an agent or a server.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use anstyle::AnsiColor;

use crate::terminal;

pub const PLAIN: Style = Style(anstyle::Style::new());
pub const BOLD: Style = Style(anstyle::Style::new().bold());
pub const DIM: Style = Style(anstyle::Style::new().dimmed());
pub const GOOD: Style = Style(AnsiColor::Green.on_default());
pub const BAD: Style = Style(AnsiColor::Red.on_default());

/// In [`say!`], `{BOLD}` starts a style and `{BOLD:#}` ends it. Elsewhere they print nothing.
/// Styles reach only a terminal, and never with `NO_COLOR`.
#[derive(Clone, Copy)]
pub struct Style(anstyle::Style);

thread_local! {
    /// The line that [`say!`] is putting together. Text is cleaned on its way in. A [`Style`] adds
    /// its escape sequence directly, so no text can pass for one.
    static LINE: RefCell<String> = RefCell::default();
}

impl Display for Style {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let sequence =
            if formatter.alternate() { format!("{:#}", self.0) } else { self.0.to_string() };
        LINE.with_borrow_mut(|line| line.push_str(&sequence));
        Ok(())
    }
}

/// Prints a line for people, like `println!`, through [`terminal::clean`]. A closed pipe is an
/// error and not a panic.
macro_rules! say {
    () => { $crate::cli::output::print_line(format_args!("")) };
    ($($format:tt)+) => { $crate::cli::output::print_line(format_args!($($format)+)) };
}
pub(super) use say;

/// The body of [`say!`].
pub fn print_line(text: fmt::Arguments) -> io::Result<()> {
    struct Cleaning;
    impl fmt::Write for Cleaning {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            LINE.with_borrow_mut(|line| line.push_str(&terminal::clean(text)));
            Ok(())
        }
    }
    LINE.with_borrow_mut(String::clear);
    fmt::write(&mut Cleaning, text).map_err(io::Error::other)?;
    writeln!(anstream::stdout(), "{}", LINE.take())
}

/// Prints JSON, or other text for programs, with invisible characters as JSON's escapes.
pub fn data(line: impl Display) -> io::Result<()> {
    io::stdout().write_all(terminal::clean_json(&format!("{line}\n")).as_bytes())
}

/// Prints a reply. A pipe or a file gets its exact bytes, and a terminal the same JSON value.
pub fn reply(reply: &impl Display) -> io::Result<()> {
    if io::stdout().is_terminal() {
        return data(reply);
    }
    io::stdout().write_all(format!("{reply}\n").as_bytes())
}

/// Each cell is kept to one line.
pub struct Table<const N: usize> {
    rows: Vec<[String; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Self {
        let rows = rows.into_iter().map(|row| row.map(|cell| terminal::clean_line(&cell)));
        Self { rows: [headings.map(String::from)].into_iter().chain(rows).collect() }
    }

    pub fn print(&self) -> io::Result<()> {
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
        for (index, row) in self.rows.iter().enumerate() {
            let cells: Vec<_> =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            let style = if index == 0 { BOLD } else { PLAIN };
            say!("{style}{}{style:#}", cells.join("  ").trim_end())?;
        }
        Ok(())
    }

    pub fn print_markdown(&self) -> io::Result<()> {
        for (index, row) in self.rows.iter().enumerate() {
            say!("| {} |", row.join(" | "))?;
            if index == 0 {
                say!("{}|", "|---".repeat(N))?;
            }
        }
        Ok(())
    }
}
