//! Progress on standard error, drawn only if that is a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows work of unknown length. Dropping it clears its line and ends the thread that animates it.
pub fn spinner(message: impl Into<String>) -> ProgressBar {
    let spinner = show(ProgressBar::new_spinner(), "{spinner} {msg}", message.into());
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

/// Shows work of `length` steps. Dropping it clears its line.
pub fn bar(message: impl Into<String>, length: usize) -> ProgressBar {
    show(ProgressBar::new(length as u64), "{msg} {bar:30} {human_pos}/{human_len}", message.into())
}

/// Hides the bars while `print` runs, so that they do not draw over what it prints.
pub fn suspend(print: impl FnOnce()) {
    SCREEN.suspend(print);
}

fn show(bar: ProgressBar, template: &str, message: String) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let message = crate::terminal::clean_line(&message);
    SCREEN.add(bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear))
}
