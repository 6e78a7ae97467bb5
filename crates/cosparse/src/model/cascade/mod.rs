//! A cascade of trained analysis operators.
