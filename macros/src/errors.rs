//! Collects mistakes, so that all are reported together.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    pub fn add(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    pub fn extend(&mut self, error: Option<syn::Error>) {
        self.0.extend(error);
    }

    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The errors, followed by `output`, which keeps the user's item alive for their editor.
    pub fn with(self, output: TokenStream) -> TokenStream {
        self.0.into_iter().map(syn::Error::into_compile_error).chain([output]).collect()
    }
}
