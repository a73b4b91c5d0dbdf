//! Turns the common flags and the user's settings into a [`Setup`].

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::shared::Common;
use crate::app::locate::server::Overrides;
use crate::app::setup::Setup;
use crate::client::Options;
use crate::config::read_env_file;
use crate::config::settings::{Loaded, Settings};
use crate::cost::{Family, Pricing};
use crate::hosts::Host;
use crate::os::{desktop, files};
use crate::protocol::Revision;
use crate::schema::suggestion;
use crate::secrets::{Secrets, Source, is_searchable};
use crate::transport::{HttpTransport, login};

/// The error does not quote the word, which may be a secret.
fn pair(flag: &str, word: &str, separator: char) -> Result<(String, String)> {
    let (name, value) = word
        .split_once(separator)
        .filter(|(name, _)| !name.is_empty())
        .ok_or_else(|| anyhow!("{flag} takes a name, then {separator}, then a value"))?;
    Ok((name.to_owned(), value.to_owned()))
}

pub(super) fn require_searchable_secrets(flags: &Common) -> Result<()> {
    for word in &flags.secret {
        let (name, value) = pair("--secret", word, '=')?;
        if !is_searchable(&value) {
            bail!("--secret {name}: the value is too short or too common to tell from other text");
        }
    }
    Ok(())
}

pub(super) fn setup(
    flags: &Common,
    settings: &Loaded<Settings>,
    secrets: &Secrets,
) -> Result<Setup> {
    for word in &flags.secret {
        let (name, value) = pair("--secret", word, '=')?;
        secrets.add(&name, &value, Source::Flag);
    }
    for (field, value) in flags.answer.iter().filter_map(|word| word.split_once('=')) {
        secrets.offer_answer(field, value);
    }
    let overrides = overrides(flags)?;
    overrides.teach(secrets);
    Ok(Setup {
        trusts_all: flags.yes || crate::config::trust::is_in_ci(),
        overrides,
        options: options(flags)?,
        pricing: pricing(flags, settings)?,
        secrets: secrets.clone(),
        record: flags.record.clone(),
        is_unrecorded: flags.no_record,
        watched: flags.watch.clone(),
        shaping_flags: shaping(flags),
        llm: llm(flags, &settings.value),
        variables: flags
            .secret
            .iter()
            .filter_map(|word| pair("--secret", word, '=').ok())
            .collect(),
        ..Setup::default()
    })
}

/// The settings' address belongs to the settings' model, and so is not used for one that a flag names.
fn llm(flags: &Common, settings: &Settings) -> Option<crate::llm::provider::Choice> {
    let (name, url) = match &flags.llm {
        Some(name) => (name, None),
        None => (settings.llm.as_ref()?.get_ref(), settings.llm_url.as_ref()),
    };
    Some(crate::llm::provider::Choice {
        name: name.clone(),
        timeout: flags.timeout,
        url: flags
            .llm_url
            .clone()
            .or(url.map(|url| url.get_ref().clone())),
    })
}

fn shaping(flags: &Common) -> Vec<String> {
    let valued = [
        ("--protocol", flags.protocol.as_slice()),
        ("--transport", flags.transport.as_slice()),
        ("--as", flags.caller.as_slice()),
        ("--without", &flags.without),
        ("--meta", &flags.meta),
        ("--root", &flags.root),
    ];
    let valued = valued
        .into_iter()
        .flat_map(|(flag, values)| values.iter().map(move |value| format!("{flag}={value}")));
    let authorities = flags
        .ca_cert
        .iter()
        .map(|file| format!("--ca-cert={}", file.display()));
    valued
        .chain(authorities)
        .chain(flags.clean_env.then(|| "--clean-env".into()))
        .collect()
}

fn overrides(flags: &Common) -> Result<Overrides> {
    let mut overrides = Overrides {
        cwd: flags.cwd.clone(),
        is_env_clean: flags.clean_env,
        ..Overrides::default()
    };
    if let Some(folder) = flags.cwd.as_ref().filter(|folder| !folder.is_dir()) {
        bail!("--cwd: {} is not a folder", folder.display());
    }
    for file in &flags.env_file {
        overrides.env.extend(read_env_file(file)?);
    }
    for word in &flags.env {
        overrides.env.push(pair("-e", word, '=')?);
    }
    for word in &flags.header {
        let (name, value) = pair("-H", word, ':')?;
        overrides.headers.push((
            name.trim().to_owned(),
            value.trim_matches([' ', '\t']).to_owned(),
        ));
    }
    for file in &flags.ca_cert {
        let text =
            files::read_text(file).with_context(|| format!("--ca-cert {}", file.display()))?;
        let found = reqwest::Certificate::from_pem_bundle(text.as_bytes())
            .ok()
            .filter(|found| !found.is_empty());
        overrides.authorities.extend(found.with_context(|| {
            format!("--ca-cert {}: it holds no PEM certificate", file.display())
        })?);
    }
    overrides.transport = flags.transport.as_ref().map(|name| {
        if name == "sse" {
            HttpTransport::Sse
        } else {
            HttpTransport::Streamable
        }
    });
    overrides.login = login::Options {
        is_interactive: desktop::can_ask(),
        client_id: flags.client_id.clone(),
        client_secret: flags
            .client_secret
            .clone()
            .or_else(|| std::env::var("MCPLOUPE_CLIENT_SECRET").ok()),
        client_metadata_url: flags.client_metadata_url.clone(),
        scopes: flags.scope.clone(),
        callback_port: flags.callback_port,
        redirect_uri: flags.redirect_uri.clone(),
        is_machine: flags.client_credentials,
        client_key: flags
            .client_key
            .as_ref()
            .map(|file| {
                files::read_text(file).with_context(|| format!("--client-key {}", file.display()))
            })
            .transpose()?,
        tolerated: flags.tolerate.iter().copied().collect(),
        ..login::Options::default()
    };
    Ok(overrides)
}

fn options(flags: &Common) -> Result<Options> {
    let mut options = Options {
        max_time: flags.max_time,
        log_level: flags.log_level.clone(),
        ..Options::default()
    };
    options.protocol = flags.protocol.as_deref().and_then(|name| match name {
        "legacy" => Some(Revision::legacy()),
        "modern" => Some(Revision::modern()),
        name => Revision::known(name),
    });
    options.timeout = flags.timeout.unwrap_or(options.timeout);
    options.connect_timeout = flags.connect_timeout.unwrap_or(options.timeout);
    options.max_message = flags.max_message.map_or(options.max_message, |mebibytes| {
        usize::from(mebibytes) << 20
    });
    for name in &flags.without {
        options.capabilities.withhold(name);
    }
    for word in &flags.meta {
        let (key, json) = pair("--meta", word, '=')?;
        let value: Value = serde_json::from_str(&json).with_context(|| {
            format!("--meta {key}: the value is not JSON (a string needs its quotes)")
        })?;
        options.meta.insert(key, value);
    }
    for root in &flags.root {
        let address = || {
            url::Url::from_file_path(std::path::absolute(root).ok()?)
                .ok()
                .map(String::from)
        };
        options.roots.push(
            root.starts_with("file://")
                .then(|| root.clone())
                .or_else(address)
                .with_context(|| format!("--root {root} is not a path"))?,
        );
    }
    Ok(options)
}

fn pricing(flags: &Common, settings: &Loaded<Settings>) -> Result<Pricing> {
    let chosen = |flag: &Option<String>,
                  setting: &Option<toml::Spanned<String>>,
                  names: &[&str]| match setting {
        Some(name) if !names.contains(&name.get_ref().as_str()) => Err(settings.error_at(
            name,
            format!("{name} is unknown; {}", suggestion(name.get_ref(), names)),
        )),
        _ => Ok(flag
            .clone()
            .or(setting.as_ref().map(|name| name.get_ref().clone()))
            .unwrap_or_default()),
    };
    let usual = Pricing::default();
    Ok(Pricing {
        family: Family::named(&chosen(
            &flags.model,
            &settings.value.model,
            &Family::names(),
        )?)
        .unwrap_or(usual.family),
        host: Host::named(&chosen(
            &flags.host,
            &settings.value.host,
            &Host::modelled().map(Host::name).collect::<Vec<_>>(),
        )?),
        window: flags
            .window
            .or(settings.value.window)
            .map_or(usual.window, usize::from),
    })
}
