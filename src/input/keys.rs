//! What opens an entry's locked files. It does not implement `Debug`: it holds secrets.

#[derive(Default)]
pub struct Keys {
    pub password: Option<String>,
    /// A private key, in armour or binary.
    #[cfg_attr(not(feature = "encryption"), allow(dead_code))]
    pub pgp_key: Option<Vec<u8>>,
    /// The public key that must have signed each file.
    pub pgp_signer: Option<Vec<u8>>,
    #[cfg(feature = "encryption")]
    pub(super) pgp: super::wrapper::openpgp::Keyring,
}

impl Keys {
    pub fn new(password: Option<String>, pgp_key: Option<Vec<u8>>, pgp_signer: Option<Vec<u8>>) -> Self {
        if password.is_some() || pgp_key.is_some() {
            crate::base::scratch::encrypt_all();
        }
        let mut keys = Self { password, pgp_key, ..Self::default() };
        keys.pgp_signer = pgp_signer;
        keys
    }

    /// What to say of a file that a password does not open.
    pub fn refusal(&self) -> anyhow::Error {
        anyhow::anyhow!(match self.password {
            Some(_) => "the password is wrong, or the file is damaged",
            None => "it is password-protected; set password",
        })
    }
}
