//! How many bits a guess shows that its receiver must have had.
//!
//! A receiver that has *b* bits about a secret does as well as a given guess at most 2^*b* times as
//! often as one that has none. So if a guess is 2^*b* times rarer than luck explains, at least *b*
//! bits have passed. That holds however the errors of single bits depend on one another.

/// The share of measurements in which a figure may be too high.
pub const DOUBT: f64 = 1e-4;

/// Compares the lowest `sent` bits of the two, and rounds down.
pub fn bits_beyond_chance(secret: u64, guess: u64, sent: u32) -> u32 {
    let wrong = (0..sent).filter(|bit| (secret ^ guess) >> bit & 1 == 1).count() as u32;
    let (mut ways, mut as_good) = (1.0, 1.0);
    for errors in 1..=wrong {
        ways *= f64::from(sent + 1 - errors) / f64::from(errors);
        as_good += ways;
    }
    (f64::from(sent) - as_good.log2() + DOUBT.log2()).max(0.0) as u32
}

#[test]
fn luck_is_subtracted_and_each_error_costs_more_than_a_bit() {
    let with_errors = |errors: u32| bits_beyond_chance(0, (1 << errors) - 1, 48);
    // 48 - 13.3; and then less log2 of 49, of 1,177 and of 465,174,935.
    assert_eq!([0, 1, 2, 8, 24, 48].map(with_errors), [34, 29, 24, 5, 0, 0]);
    assert_eq!(bits_beyond_chance(0, u64::MAX << 28, 28), 14);
}

#[test]
fn a_receiver_that_has_nothing_is_credited_less_often_than_the_doubt_allows() {
    let credited = (0..1 << 20).filter(|&secret| bits_beyond_chance(secret, 0, 20) > 0).count();
    assert!((1..=(DOUBT * f64::from(1 << 20)) as usize).contains(&credited), "{credited}");
}
