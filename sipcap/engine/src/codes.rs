//! Enums that tables hold as small numbers. Saved results hold those numbers, so add variants at the end.

/// Declares an enum together with the names that users see.
macro_rules! coded_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$mark:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum $name { $($(#[$mark])* $variant,)* }

        impl $name {
            pub const NAMES: &[&str] = &[$($text,)*];
        }
    };
}

pub(crate) use coded_enum;
