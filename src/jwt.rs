//! Signing and verifying JSON Web Tokens: the `jsonwebtoken` crate, with ring as its cryptography.
//!
//! Guarantees that only public-key signatures verify, so a published key can never serve as a
//! shared secret. Relies on `jsonwebtoken` for the format and the standard claims, and on ring for
//! the signatures and for refusing RSA keys under 2048 bits.

#![forbid(unsafe_code)]

use jsonwebtoken::crypto::{CryptoProvider, JwtSigner, JwtVerifier, KeyUtils};
use jsonwebtoken::errors::{ErrorKind, Result};
use jsonwebtoken::signature::{Error, Signer, Verifier};
use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind, EncodingKey, Header, Validation,
};
use ring::rand::SystemRandom;
use ring::signature::{self as ring_signature, RsaKeyPair, RsaPublicKeyComponents};
use serde_json::{Map, Value};

pub type Claims = Map<String, Value>;

static RING: CryptoProvider = CryptoProvider {
    signer_factory: signer,
    verifier_factory: verifier,
    key_utils: KeyUtils::new_unimplemented(),
};

/// The claims of `token`, if `key` signed it and it passes `validation`.
pub fn verify(token: &str, key: &DecodingKey, validation: &Validation) -> Result<Claims> {
    install();
    Ok(jsonwebtoken::decode(token, key, validation)?.claims)
}

/// Signs `claims` with RS256. The key is an RSA private key in DER, as PKCS #1 or PKCS #8.
pub fn sign(claims: &Value, key: &EncodingKey) -> Result<String> {
    install();
    jsonwebtoken::encode(&Header::new(Algorithm::RS256), claims, key)
}

fn install() {
    // An error means that an earlier call installed it.
    let _ = RING.install_default();
}

struct PublicKey(Algorithm, DecodingKey);

fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    if key.family() == AlgorithmFamily::Hmac || !key.family().algorithms().contains(algorithm) {
        return Err(ErrorKind::InvalidAlgorithm.into());
    }
    Ok(Box::new(PublicKey(*algorithm, key.clone())))
}

impl JwtVerifier for PublicKey {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl Verifier<Vec<u8>> for PublicKey {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> std::result::Result<(), Error> {
        let verified = match self.1.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let scheme = match self.0 {
                    Algorithm::RS256 => &ring_signature::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &ring_signature::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &ring_signature::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &ring_signature::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &ring_signature::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &ring_signature::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(Error::new()),
                };
                RsaPublicKeyComponents { n, e }.verify(scheme, message, signature)
            }
            DecodingKeyKind::SecretOrDer(point) => {
                let scheme: &dyn ring_signature::VerificationAlgorithm = match self.0 {
                    Algorithm::ES256 => &ring_signature::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &ring_signature::ECDSA_P384_SHA384_FIXED,
                    Algorithm::EdDSA => &ring_signature::ED25519,
                    _ => return Err(Error::new()),
                };
                ring_signature::UnparsedPublicKey::new(scheme, point).verify(message, signature)
            }
        };
        verified.map_err(|_| Error::new())
    }
}

struct PrivateKey(RsaKeyPair);

fn signer(_: &Algorithm, key: &EncodingKey) -> Result<Box<dyn JwtSigner>> {
    let der = key.as_bytes();
    let pair = RsaKeyPair::from_der(der).or_else(|_| RsaKeyPair::from_pkcs8(der));
    Ok(Box::new(PrivateKey(pair.map_err(|_| ErrorKind::InvalidKeyFormat)?)))
}

impl JwtSigner for PrivateKey {
    fn algorithm(&self) -> Algorithm {
        Algorithm::RS256
    }
}

impl Signer<Vec<u8>> for PrivateKey {
    fn try_sign(&self, message: &[u8]) -> std::result::Result<Vec<u8>, Error> {
        let mut signature = vec![0; self.0.public().modulus_len()];
        let scheme = &ring_signature::RSA_PKCS1_SHA256;
        let signed = self.0.sign(scheme, &SystemRandom::new(), message, &mut signature);
        signed.map(|()| signature).map_err(|_| Error::new())
    }
}
