//! What the name of a variable, option, header or field says about its value.

use heck::ToSnakeCase;

/// Before `key` or `token`, these words leave no other meaning than a credential.
const QUALIFIERS: [&str; 21] = [
    "access",
    "account",
    "admin",
    "api",
    "app",
    "auth",
    "bearer",
    "bot",
    "client",
    "encryption",
    "id",
    "license",
    "master",
    "oauth",
    "private",
    "refresh",
    "secret",
    "security",
    "session",
    "signing",
    "subscription",
];
/// In a variable's name, `GITHUB_TOKEN` is a credential, but with one of these words a token is a place in a list.
const POSITIONS: [&str; 6] = ["next", "page", "prev", "cursor", "continuation", "sync"];
/// In a variable's name, `OPENAI_KEY` is a credential, but with one of these words a key is public or finds a record.
const OPEN_KEYS: [&str; 7] = [
    "public",
    "pub",
    "cache",
    "idempotency",
    "partition",
    "primary",
    "object",
];
/// Words that often name a credential, and sometimes something else.
const CREDENTIALS: [&str; 15] = [
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "dsn",
    "key",
    "keys",
    "pass",
    "password",
    "pat",
    "pin",
    "secret",
    "session",
    "token",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum NameClass {
    /// Chosen by a person, so it may be short or a word.
    Password,
    /// Made by a machine.
    Key,
    /// The name may also hold a word or a label, as in `authorization: approved` and `SORT_KEY=name`.
    KeyIfGenerated,
}

fn words_of(name: &str) -> Vec<String> {
    let snake = name.to_snake_case();
    let words = snake
        .split('_')
        .map(|word| word.trim_end_matches(|letter: char| letter.is_ascii_digit()));
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

pub(super) fn is_variable(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

/// The kind of secret under a name that can mean nothing else. `token`, `pass` and `cookie` can.
pub(super) fn secret_kind(name: &str) -> Option<NameClass> {
    let mut words = words_of(name);
    // `password_confirmation`, `SecretString` and `SECRET_KEY_BASE` hold the secret itself.
    words.pop_if(|last| ["confirmation", "string", "value", "base"].contains(&last.as_str()));
    let last = words.pop()?;
    if words
        .iter()
        .any(|word| ["has", "is", "use"].contains(&word.as_str()))
    {
        return None;
    }
    let before = words.last().map_or("", String::as_str);
    let is_qualified_variable = is_variable(name) && !before.is_empty();
    let is_key = match last.as_str() {
        "authorization" => return Some(NameClass::KeyIfGenerated),
        "key" if is_qualified_variable && !QUALIFIERS.contains(&before) => {
            return (!OPEN_KEYS.contains(&before)).then_some(NameClass::KeyIfGenerated);
        }
        "pass" | "pwd" => return is_qualified_variable.then_some(NameClass::Password),
        last if ["password", "passwd", "passphrase"]
            .iter()
            .any(|word| last.ends_with(word)) =>
        {
            return Some(NameClass::Password);
        }
        "secret" => true,
        "key" | "keys" => QUALIFIERS.contains(&before) && !matches!(before, "id" | "session"),
        "token" if is_qualified_variable => !POSITIONS.contains(&before),
        "token" => QUALIFIERS.contains(&before) && before != "client",
        "verifier" => before == "code",
        "assertion" => before == "client",
        joined => ["key", "token", "secret"].iter().any(|ending| {
            joined
                .strip_suffix(ending)
                .is_some_and(|start| QUALIFIERS.contains(&start))
        }),
    };
    is_key.then_some(NameClass::Key)
}

/// Whether the user means a credential by this name. They would not hand a server a coin as `--token`.
pub(super) fn is_credential(name: &str) -> bool {
    matches!(
        secret_kind(name),
        Some(NameClass::Password | NameClass::Key)
    ) || words_of(name)
        .last()
        .is_some_and(|last| ["authorization", "token", "pass", "pin"].contains(&&**last))
}

/// Whether the name has a word in it that often means a credential, as `GITHUB_TOKEN_RO` and `--stripe-key` do.
pub(super) fn suggests_credential(name: &str) -> bool {
    is_credential(name)
        || words_of(name)
            .iter()
            .any(|word| CREDENTIALS.contains(&word.as_str()))
}

/// Whether a label or a sentence names a credential, as "Your API key" does.
pub(super) fn mentions_credential(prose: &str) -> bool {
    let words = words_of(prose);
    words.iter().any(|word| is_credential(word))
        || words.windows(2).any(|pair| is_credential(&pair.join("_")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_with_no_other_meaning_are_certain() {
        for name in [
            "GITHUB_TOKEN",
            "apiKey",
            "x-api-key",
            "PGPASSWORD",
            "client_secret",
            "SecretString",
            "DB_PASS",
            "OPENAI_KEY",
        ] {
            assert!(secret_kind(name).is_some(), "{name}");
        }
        for name in [
            "token",
            "sell_token",
            "NEXT_PAGE_TOKEN",
            "pass",
            "cookie",
            "key",
            "has_password",
            "TOKEN_URL",
            "SSH_PUBLIC_KEY",
            "PWD",
        ] {
            assert_eq!(secret_kind(name), None, "{name}");
        }
    }
}
