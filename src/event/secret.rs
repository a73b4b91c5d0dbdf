//! Telling secrets from other values, by name and by look.

use heck::ToSnakeCase;

/// Words that make a token or key a position or a label rather than a credential.
const HARMLESS: [&str; 16] = [
    "page",
    "next",
    "prev",
    "previous",
    "continuation",
    "continue",
    "cursor",
    "pagination",
    "progress",
    "sync",
    "resume",
    "idempotency",
    "max",
    "public",
    "delta",
    "scroll",
];
const KEY_KINDS: [&str; 12] = [
    "api",
    "access",
    "secret",
    "private",
    "auth",
    "signing",
    "encryption",
    "license",
    "master",
    "subscription",
    "service",
    "app",
];

/// Whether a variable, option, header or field of this name holds a secret.
pub fn sounds_secret(name: &str) -> bool {
    let snake = name.to_snake_case();
    let words: Vec<&str> = snake.split('_').filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit())).collect();
    let Some((last, before)) = words.split_last() else { return false };
    let qualified_by = |set: &[&str]| before.iter().any(|word| set.contains(word));
    match *last {
        "token" => !qualified_by(&HARMLESS),
        // `OPENAI_KEY` is a credential; a field `issue_key` is not.
        "key" => qualified_by(&KEY_KINDS) || (is_variable(name) && !before.is_empty() && !qualified_by(&HARMLESS)),
        "pwd" | "pass" | "pat" | "dsn" => is_variable(name) && !before.is_empty(),
        "verifier" | "assertion" => qualified_by(&["code", "client"]),
        "secret" | "passwd" | "passphrase" | "credential" | "credentials" | "authorization" | "cookie" | "auth"
        | "bearer" | "jwt" | "authtoken" | "accesstoken" => true,
        last => {
            last.ends_with("password") || last.ends_with("apikey") || qualified_by(&["secret"]) && is_variable(name)
        }
    }
}

fn is_variable(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

/// Whether a word looks generated: a UUID, a hash, a key or an opaque handle.
pub fn looks_random(word: &str) -> bool {
    let is_word_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+/=~".contains(&byte);
    if !word.bytes().all(is_word_byte) || word.starts_with(['/', '.', '~']) {
        return false;
    }
    let is_uuid = word.len() >= 36 && word.as_bytes().windows(36).any(|part| uuid::Uuid::try_parse_ascii(part).is_ok());
    is_uuid || word.split(['-', '_', '.', '/', '+', '=']).any(is_random_run) || word.len() >= 20 && is_jumble(word)
}

fn is_random_run(run: &str) -> bool {
    let digits = run.bytes().filter(u8::is_ascii_digit).count();
    let is_hex = run.bytes().all(|byte| byte.is_ascii_hexdigit());
    run.len() >= 8 && digits < run.len() && (is_hex && (digits > 0 || run.len() >= 16) || is_jumble(run))
}

/// Words and numbers keep to one class of character for several letters; generated text keeps switching.
fn is_jumble(text: &str) -> bool {
    let letters: Vec<u8> = text.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let switches = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
    };
    let count = letters.windows(2).filter(switches).count();
    let has_letters = letters.iter().filter(|byte| byte.is_ascii_alphabetic()).count() * 3 >= letters.len();
    let has_digits = letters.iter().any(u8::is_ascii_digit);
    count >= 3 && has_letters && count * if has_digits { 6 } else { 4 } >= letters.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_credentials_sound_secret_and_their_neighbours_do_not() {
        for name in ["GITHUB_TOKEN", "apiKey", "x-api-key", "PGPASSWORD", "client_secret", "OPENAI_KEY", "DB_PASS"] {
            assert!(sounds_secret(name), "{name}");
        }
        for name in ["next_page_token", "progressToken", "MAX_TOKENS", "issue_key", "PWD", "SSH_AUTH_SOCK", "key"] {
            assert!(!sounds_secret(name), "{name}");
        }
    }

    #[test]
    fn generated_values_look_random_and_words_dates_and_paths_do_not() {
        for word in ["x8Rk2mQ7vLp4", "job-9f3ac01b", "0b1f6c52-7a3e-4c1d-9d55-1e2f3a4b5c6d", "sk_live_aB3dE9fG1hJ2"] {
            assert!(looks_random(word), "{word}");
        }
        for word in
            ["production", "T-1042", "2020-01-01T00", "/tmp/x8Rk2mQ7vLp4", "12345678", "getUserProfile", "v1.2.3"]
        {
            assert!(!looks_random(word), "{word}");
        }
    }
}
