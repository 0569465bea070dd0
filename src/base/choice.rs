//! Settings that take one of a few words.

/// Declares an enum for each setting, spelled in the config as the given words. The first is the default.
macro_rules! choices {
    ($($name:ident { $first:ident = $first_word:literal $(, $other:ident = $word:literal)* })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        #[schemars(inline)]
        pub enum $name {
            #[default]
            #[serde(rename = $first_word)]
            $first,
            $(#[serde(rename = $word)] $other,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { Self::$first => $first_word, $(Self::$other => $word,)* })
            }
        }
    )*};
}
pub(crate) use choices;
