//! One cap's use as a drawing: the last window on the left, and the next one on the right.

use maud::{Markup, html};

use super::usage::Usage;

/// The drawing is a square of this side, which the page stretches to its own width.
const SIDE: f64 = 1000.0;
/// How much higher the drawing is than its highest line.
const HEADROOM: f64 = 1.1;

pub fn draw(usage: &Usage, description: &str) -> Markup {
    let (steps, now, window) = (usage.steps(), usage.now, usage.window);
    let cap = usage.cap.as_ref().map(|cap| f64::from(cap.bits));
    let top = steps.iter().map(|step| step.1).chain(cap).fold(1.0, f64::max) * HEADROOM;
    let x = |at: i64| (SIDE / 2.0 * (1.0 + (at - now) as f64 / window as f64)).round();
    let y = |bits: f64| (SIDE * (1.0 - bits / top)).round();
    let area = |from: i64, to: i64| {
        let at_start = steps.iter().rfind(|step| step.0 <= from).map_or(0.0, |step| step.1);
        let within = steps.iter().filter(|step| from < step.0 && step.0 <= to);
        let corners: String = within.map(|&(at, bits)| format!("H{}V{}", x(at), y(bits))).collect();
        format!("M{} {SIDE}V{}{corners}H{}V{SIDE}", x(from), y(at_start), x(to))
    };
    html! {
        svg viewBox={"0 0 " (SIDE) " " (SIDE)} preserveAspectRatio="none" role="img"
            aria-label=(description) {
            path.past d=(area(now - window, now)) {}
            @if let Some(cap) = cap {
                path.future d=(area(now, now + window)) {}
                path.cap d={"M0 " (y(cap)) "H" (SIDE)} {}
            }
        }
    }
}
