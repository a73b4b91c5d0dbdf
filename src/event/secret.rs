//! Telling secrets from other values, by name and by look.

use heck::ToSnakeCase;

/// Words that make a token or key a position or a label rather than a credential.
const HARMLESS: &str = "page next prev previous continuation continue cursor pagination progress sync resume idempotency max public delta scroll \
    start end after before offset marker has is num total";
const KEY_KINDS: &str = "api access secret private auth signing encryption license master subscription service app";
/// After a secret's name, these say something about it: `TOKEN_URL` is no secret, and `TOKEN_RO` is one.
const ABOUT: &str = "url uri file path dir name id type ttl limit length count expiry expires header endpoint env enabled required method methods \
    mode prefix hint policy scope scopes lifetime timeout budget usage size supported in at";

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Sound {
    Harmless,
    /// A `token` may be a currency, and `auth` a status.
    Doubtful,
    Secret,
}

fn sound_of(name: &str) -> Sound {
    let snake = name.to_snake_case();
    let words: Vec<&str> = snake.split('_').filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit())).collect();
    let Some((last, before)) = words.split_last() else { return Sound::Harmless };
    let is_in = |set: &str, word: &str| set.split(' ').any(|known| known == word);
    let qualified_by = |set: &str| before.iter().any(|word| is_in(set, word));
    let if_it = |holds: bool, sound| if holds { sound } else { Sound::Harmless };
    // `next_results_token` is a position, but `NEXT_AUTH_TOKEN` and `sync_api_key` are credentials.
    let nearest = before.last().copied().unwrap_or_default();
    let is_position = is_in(HARMLESS, nearest)
        || qualified_by("max has is num total")
        || qualified_by(HARMLESS) && !is_variable(name) && !is_in(KEY_KINDS, nearest);
    match *last {
        last if last.ends_with("password") => if_it(!qualified_by("has is"), Sound::Secret),
        _ if is_position && !qualified_by("secret") => Sound::Harmless,
        "token" if before.is_empty() && !is_variable(name) => Sound::Doubtful,
        "key" | "keys" if qualified_by(KEY_KINDS) => Sound::Secret,
        // `OPENAI_KEY` is a credential, `SORT_KEY` is not, and a field `issue_key` never is.
        "key" | "keys" => if_it(is_variable(name) && !before.is_empty(), Sound::Doubtful),
        "pwd" | "pass" | "pat" | "dsn" if is_variable(name) => if_it(!before.is_empty(), Sound::Secret),
        "verifier" | "assertion" => if_it(qualified_by("code client"), Sound::Secret),
        "pwd" | "pass" | "auth" | "authorization" | "cookie" | "credential" | "credentials" | "secrets" | "bearer"
        | "jwt"
            if !is_variable(name) =>
        {
            Sound::Doubtful
        }
        last if is_in(
            "token secret secrets passwd passphrase credential credentials authorization cookie auth bearer jwt authtoken accesstoken",
            last,
        ) =>
        {
            Sound::Secret
        }
        last if last.ends_with("apikey") => Sound::Secret,
        last if is_in("value string confirmation", last) => if_it(qualified_by("secret password token"), Sound::Secret),
        last => if_it(is_variable(name) && qualified_by("secret password token") && !is_in(ABOUT, last), Sound::Secret),
    }
}

/// Whether a variable, option, header or field of this name may hold a secret.
pub fn sounds_secret(name: &str) -> bool {
    sound_of(name) > Sound::Harmless
}

/// Whether this value under this name is a secret.
pub fn is_secret(name: &str, value: &str) -> bool {
    match sound_of(name) {
        Sound::Harmless => false,
        Sound::Doubtful => !is_plain(value) && !value.starts_with('/'),
        Sound::Secret => !value.is_empty(),
    }
}

/// A word, or a name from source code, as opposed to anything made to be hard to guess.
pub fn is_plain(value: &str) -> bool {
    value.len() < 20
        && value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_. ".contains(&byte))
        && !looks_random(value)
        || value.len() < 4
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
    // camelCase switches too, but seldom has two capitals in a row.
    let has_capitals = letters.windows(2).any(|pair| pair.iter().all(u8::is_ascii_uppercase));
    count >= 3
        && has_letters
        && if has_digits { count * 6 >= letters.len() } else { has_capitals && count * 5 >= letters.len() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_secret_and_their_neighbours_are_not() {
        for name in [
            "GITHUB_TOKEN",
            "GITHUB_TOKEN_RO",
            "apiKey",
            "API_KEYS",
            "x-api-key",
            "PGPASSWORD",
            "client_secret",
            "SecretString",
            "DB_PASS",
            "SYNC_API_KEY",
            "NEXT_AUTH_TOKEN",
        ] {
            assert!(is_secret(name, "words"), "{name}");
        }
        for name in ["token", "auth", "pass", "OPENAI_KEY"] {
            assert!(is_secret(name, "hunter2") && !is_secret(name, "created_at"), "{name}");
        }
        for name in [
            "next_page_token",
            "after_token",
            "progressToken",
            "MAX_TOKENS",
            "MAX_INPUT_TOKEN",
            "has_api_key",
            "TOKEN_URL",
            "issue_key",
            "has_password",
            "PWD",
            "SSH_AUTH_SOCK",
            "key",
        ] {
            assert!(!is_secret(name, "hunter2"), "{name}");
        }
    }

    #[test]
    fn generated_values_look_random_and_words_dates_and_paths_do_not() {
        for word in ["x8Rk2mQ7vLp4", "job-9f3ac01b", "0b1f6c52-7a3e-4c1d-9d55-1e2f3a4b5c6d", "sk_live_aB3dE9fG1hJ2"] {
            assert!(looks_random(word), "{word}");
        }
        for word in
            ["production", "T-1042", "2020-01-01T00", "/tmp/x8Rk2mQ7vLp4", "12345678", "getUserByIdOrName", "v1.2.3"]
        {
            assert!(!looks_random(word), "{word}");
        }
    }
}
