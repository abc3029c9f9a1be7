//! State that belongs to one family of routes.

use std::any::{Any, TypeId};
use std::collections::HashMap;

/// Holds one value of each type, so that a file of routes can define its state itself.
#[derive(Default)]
pub struct Extra(HashMap<TypeId, Box<dyn Any + Send>>);

impl Extra {
    /// The value of that type, which starts as the type's default.
    pub fn of<T: Any + Default + Send>(&mut self) -> &mut T {
        let value = self.0.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        value.downcast_mut().unwrap()
    }
}
