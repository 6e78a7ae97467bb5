//! A model's rows or atoms, drawn side by side.
