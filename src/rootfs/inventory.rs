//! What a root file system holds, for tool descriptions and explanations.

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// Such as `3.11.7`.
    pub python: String,
    /// Those beyond the shell and coreutils.
    pub programs: Vec<String>,
    /// Each Python package beyond the standard library, and the top-level modules that it brings.
    pub packages: Vec<(String, Vec<String>)>,
}
