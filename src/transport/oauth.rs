//! Getting and renewing an OAuth token, on rmcp's discovery, registration and PKCE.

use std::collections::BTreeSet;
use std::sync::Arc;

use http::StatusCode;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataResolution,
    AuthorizationRequest, AuthorizationSession, ClientCredentialsConfig, CredentialStore,
    InMemoryCredentialStore, JwtSigningAlgorithm, OAuthClientConfig, OAuthTokenResponse,
    StoredCredentials, WWWAuthenticateParams,
};
use serde_json::json;
use tokio::sync::broadcast;
use url::Url;

use super::callback::{Callback, parameter};
use super::login::{Login, Tolerated};
use super::oauth_http::ShownClient;
use super::{Inbox, Remote, explain, oauth_quirks};
use crate::event::{Cause, Failure};

pub(super) struct Authorizer {
    remote: Remote,
    inbox: Inbox,
    redirects: broadcast::Sender<String>,
    login: Option<Login>,
}

fn failed(why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Unauthorized, format!("the login failed: {why}"))
}

fn wrong_issuer(expected: &str, named: &str) -> Failure {
    failed(format!(
        "the provider's issuer is {expected}, but it named itself {named}, so a client must refuse it; --tolerate wrong-issuer goes on anyway"
    ))
}

/// A refusal in the provider's own words.
fn refused(why: &str) -> Failure {
    let is_about_resource = why.contains("invalid_target")
        || why.to_lowercase().contains("resource param")
        || why.contains("'resource'");
    let way_round = "; MCP clients must send the resource parameter, and --tolerate refused-resource leaves it out";
    failed(format!(
        "{why}{}",
        if is_about_resource { way_round } else { "" }
    ))
}

fn explained(error: AuthError) -> Failure {
    match &error {
        AuthError::AuthorizationServerMismatch {
            expected_issuer,
            received_issuer,
        } => wrong_issuer(expected_issuer, received_issuer),
        AuthError::AuthorizationServerMissingIssuer { expected_issuer } => {
            wrong_issuer(expected_issuer, "nothing")
        }
        AuthError::RegistrationFailed(_) => failed(format!(
            "{error}; register a client yourself, and pass --client-id and --redirect-uri"
        )),
        _ => {
            let cause = Some(explain::root_cause(&error))
                .filter(|cause| !error.to_string().contains(cause));
            refused(&format!(
                "{error}{}",
                cause.map(|cause| format!(" ({cause})")).unwrap_or_default()
            ))
        }
    }
}

/// How to get another token.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Renewal {
    RefreshFirst,
    LogIn,
}

impl Authorizer {
    pub(super) fn new(
        remote: Remote,
        inbox: Inbox,
        redirects: broadcast::Sender<String>,
    ) -> Result<Self, Failure> {
        let is_stored = !remote.login.is_fresh && !remote.login.is_transient;
        let login = if is_stored {
            Login::load(&remote.url)
                .map_err(|error| failed(format!("{error}; `mcploupe logout` removes it")))?
        } else {
            None
        };
        Ok(Self {
            remote,
            inbox,
            redirects,
            login,
        })
    }

    pub(super) fn token(&self) -> Option<String> {
        self.login.as_ref().map(|login| login.access_token.clone())
    }

    fn tolerates(&self, fault: Tolerated) -> bool {
        self.remote.login.tolerated.contains(&fault)
    }

    fn advice(&self, status: StatusCode, challenge: &str) -> String {
        let url = &self.remote.url;
        let asked = WWWAuthenticateParams::parse(challenge, url)
            .scope
            .filter(|_| status == StatusCode::FORBIDDEN);
        let granted = self
            .login
            .iter()
            .flat_map(|login| login.scopes.iter().map(String::as_str));
        let scopes = asked.as_ref().map(|asked| {
            Vec::from_iter(
                granted
                    .chain(asked.split_whitespace())
                    .collect::<BTreeSet<_>>(),
            )
            .join(",")
        });
        let scopes = scopes
            .map(|scopes| format!(" --scope {}", shlex::try_quote(&scopes).unwrap_or_default()))
            .unwrap_or_default();
        format!(
            "run `mcploupe login {url}{scopes}`, or pass a token with -H 'Authorization: Bearer …'"
        )
    }

    async fn discover(
        &self,
        challenge: &str,
    ) -> Result<(AuthorizationManager, AuthorizationMetadataResolution), Failure> {
        let client = Arc::new(ShownClient::new(self.remote.clone(), self.inbox.clone()));
        let mut manager = AuthorizationManager::new_with_oauth_http_client(
            self.remote.url.as_str(),
            client.clone(),
        )
        .await
        .map_err(explained)?;
        // The specification asks for `iss` only where the provider promises it, wherever its sign-in page is.
        manager.set_allow_missing_response_issuer(true);
        let challenge = Some(challenge).filter(|it| !it.is_empty());
        let found = match manager.resolve_metadata_from_challenge(challenge).await {
            Err(
                AuthError::AuthorizationServerMismatch {
                    expected_issuer, ..
                }
                | AuthError::AuthorizationServerMissingIssuer { expected_issuer },
            ) if self.tolerates(Tolerated::WrongIssuer) => {
                client.assume_issuer(expected_issuer);
                manager.resolve_metadata_from_challenge(challenge).await
            }
            other => other,
        };
        let found = found.map_err(explained)?;
        manager.set_metadata(found.metadata.clone());
        Ok((manager, found))
    }

    /// The user's choice, else the challenge's, else the resource's, else none. A step up keeps what was granted.
    async fn scopes(
        &self,
        manager: &AuthorizationManager,
        known: Option<&Login>,
        challenge: &str,
    ) -> Vec<String> {
        let chosen = &self.remote.login.scopes;
        let mut scopes = if chosen.is_empty() {
            manager.select_initial_scopes(&[]).await
        } else {
            chosen.clone()
        };
        if let Some(login) = known {
            let asked = WWWAuthenticateParams::parse(challenge, &self.remote.url)
                .scope
                .unwrap_or_default();
            scopes.extend(
                login
                    .scopes
                    .iter()
                    .cloned()
                    .chain(asked.split_whitespace().map(str::to_owned)),
            );
            scopes.sort();
            scopes.dedup();
        }
        scopes
    }

    fn keep(&mut self, login: Login) -> Result<(), Failure> {
        if !self.remote.login.is_transient {
            login
                .save(&self.remote.url)
                .map_err(|error| failed(format!("it cannot be stored: {error}")))?;
        }
        self.login = Some(login);
        Ok(())
    }

    /// Logs in before any refusal, for a server that guards only some calls. It does nothing if no provider is named.
    pub(super) async fn log_in_if_forced(&mut self) -> Result<(), Failure> {
        if std::mem::take(&mut self.remote.login.is_forced)
            && self
                .discover("")
                .await
                .is_ok_and(|(_, found)| found.source.is_discovered())
        {
            self.renew(StatusCode::UNAUTHORIZED, "", None, Renewal::LogIn)
                .await?;
        }
        Ok(())
    }

    /// Gets a token other than the one that was just `rejected`.
    pub(super) async fn renew(
        &mut self,
        status: StatusCode,
        challenge: &str,
        rejected: Option<&str>,
        renewal: Renewal,
    ) -> Result<(), Failure> {
        if self.token().as_deref() != rejected {
            return Ok(());
        }
        // A refresh token may be good only once, so one process renews and the others take what it got.
        let is_shared = !self.remote.login.is_fresh && !self.remote.login.is_transient;
        let lock = if is_shared {
            Login::lock(self.remote.url.clone()).await
        } else {
            None
        };
        if is_shared
            && let Ok(Some(stored)) = Login::load(&self.remote.url)
            && Some(stored.access_token.as_str()) != rejected
        {
            self.login = Some(stored);
            return Ok(());
        }
        self.remote.login.tolerated.extend(
            self.login
                .iter()
                .flat_map(|login| login.tolerated.iter().copied()),
        );
        let (advice, options) = (self.advice(status, challenge), self.remote.login.clone());
        let mut needs_login = Failure::new(
            Cause::Unauthorized,
            format!("HTTP {status}: the server needs a login; {advice}"),
        );
        let can_refresh = renewal == Renewal::RefreshFirst
            && status == StatusCode::UNAUTHORIZED
            && self
                .login
                .as_ref()
                .is_some_and(|it| it.refresh_token.is_some());
        if !can_refresh && !options.is_interactive && !options.is_machine {
            return Err(needs_login);
        }
        let (mut manager, found) = self.discover(challenge).await?;
        let issuer = found
            .metadata
            .issuer
            .clone()
            .unwrap_or_else(|| found.metadata.token_endpoint.clone());
        // Nothing that one issuer gave is ever shown to another.
        let known = self.login.clone().filter(|login| login.issuer == issuer);
        if let Some(login) = known.clone().filter(|_| can_refresh) {
            match refresh(&mut manager, login).await {
                Ok(login) => return self.keep(login),
                Err(error) => {
                    needs_login.message = format!(
                        "HTTP {status}, and the login could not be refreshed ({error}); {advice}"
                    );
                }
            }
        }
        // The user may take minutes to sign in.
        drop(lock);
        let scopes = self.scopes(&manager, known.as_ref(), challenge).await;
        let lists_pkce = found
            .metadata
            .code_challenge_methods_supported
            .iter()
            .flatten()
            .any(|method| method == "S256");
        let login = if options.is_machine {
            self.use_client_credentials(manager, issuer, scopes).await
        } else if !options.is_interactive {
            return Err(needs_login);
        } else if found.source.is_discovered()
            && !lists_pkce
            && !self.tolerates(Tolerated::UnlistedPkce)
        {
            Err(failed(
                "the provider does not list S256 in code_challenge_methods_supported, so a client must refuse it; \
                 if it does support PKCE, --tolerate unlisted-pkce goes on anyway",
            ))
        } else {
            let mut metadata = found.metadata;
            metadata.code_challenge_methods_supported = Some(vec!["S256".into()]);
            manager.set_metadata(metadata.clone());
            self.authorize(manager, &metadata, issuer, known, scopes)
                .await
        };
        match login {
            Ok(login) => self.keep(login),
            Err(failure) if found.source.is_discovered() => Err(failure),
            Err(_) => {
                let why = format!(
                    "HTTP {status}, and the server offers no OAuth login; pass a token with -H 'Authorization: Bearer …'"
                );
                Err(Failure::new(Cause::Unauthorized, why))
            }
        }
    }

    async fn authorize(
        &self,
        mut manager: AuthorizationManager,
        metadata: &AuthorizationMetadata,
        issuer: String,
        known: Option<Login>,
        scopes: Vec<String>,
    ) -> Result<Login, Failure> {
        let options = &self.remote.login;
        let callback = Callback::open(options, known.as_ref())
            .await
            .map_err(failed)?;
        let redirect_uri = callback.address.clone();
        let takes_documents = metadata
            .additional_fields
            .get("client_id_metadata_document_supported")
            .is_some_and(|it| it == true);
        let given = options
            .client_id
            .clone()
            .map(|id| (id, options.client_secret.clone()));
        let documented = options
            .client_metadata_url
            .clone()
            .filter(|_| takes_documents)
            .map(|url| (url, None));
        let registered = known
            .filter(|login| login.redirect_uri == redirect_uri)
            .map(|login| (login.client_id, login.client_secret));
        let (client_id, client_secret) = match given.or(documented).or(registered) {
            Some(client) => client,
            None if metadata.registration_endpoint.is_none() => {
                return Err(failed(
                    "the authorization server registers no clients; pass --client-id, or --client-metadata-url",
                ));
            }
            None => {
                let wanted: Vec<&str> = scopes.iter().map(String::as_str).collect();
                let client = manager
                    .register_client("mcploupe", &redirect_uri, &wanted)
                    .await
                    .map_err(explained)?;
                (client.client_id, client.client_secret)
            }
        };
        let mut request = AuthorizationRequest::new(&redirect_uri)
            .with_initial_scope_selection()
            .with_scopes(scopes.clone())
            .with_preregistered_client(&client_id);
        request.client_secret.clone_from(&client_secret);
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, error)| explained(error))?;
        let mut page = Url::parse(session.get_authorization_url()).map_err(failed)?;
        if self.tolerates(Tolerated::RefusedResource) {
            page.set_query(Some(&oauth_quirks::without_resource(
                page.query().unwrap_or_default().as_bytes(),
            )));
        }
        let redirect = self.check_redirect(
            callback
                .visit(&page, &self.inbox, &self.redirects)
                .await
                .map_err(failed)?,
            metadata,
        )?;
        let tokens = session
            .handle_callback_url(redirect.as_str())
            .await
            .map_err(explained)?;
        Ok(with_tokens(
            self.new_login(issuer, (client_id, client_secret), redirect_uri, scopes),
            &tokens,
        ))
    }

    /// Refuses an answer from another issuer before anything in it is believed or shown.
    fn check_redirect(
        &self,
        mut redirect: Url,
        metadata: &AuthorizationMetadata,
    ) -> Result<Url, Failure> {
        let (named, expected) = (parameter(&redirect, "iss"), metadata.issuer.as_deref());
        let is_promised = metadata
            .additional_fields
            .get("authorization_response_iss_parameter_supported")
            .is_some_and(|it| it == true);
        if named.as_deref() != expected && (named.is_some() || is_promised) {
            if !self.tolerates(Tolerated::WrongIssuer) {
                return Err(wrong_issuer(
                    expected.unwrap_or("none"),
                    named.as_deref().unwrap_or("none"),
                ));
            }
            let others: Vec<(String, String)> = redirect
                .query_pairs()
                .into_owned()
                .filter(|(name, _)| name != "iss")
                .collect();
            redirect
                .query_pairs_mut()
                .clear()
                .extend_pairs(others)
                .extend_pairs(expected.map(|issuer| ("iss", issuer)));
        }
        match parameter(&redirect, "error") {
            Some(error) => Err(refused(
                format!(
                    "{error} {}",
                    parameter(&redirect, "error_description").unwrap_or_default()
                )
                .trim_end(),
            )),
            None => Ok(redirect),
        }
    }

    fn resource(&self) -> String {
        format!(
            "{}{}",
            self.remote.url.origin().ascii_serialization(),
            self.remote.url.path()
        )
    }

    /// Logs in as the client itself, with no user and no browser.
    async fn use_client_credentials(
        &self,
        mut manager: AuthorizationManager,
        issuer: String,
        scopes: Vec<String>,
    ) -> Result<Login, Failure> {
        let (options, resource) = (&self.remote.login, Some(self.resource()));
        let client_id = options
            .client_id
            .clone()
            .ok_or_else(|| failed("--client-credentials needs --client-id"))?;
        let ways = match (&options.client_key, &options.client_secret) {
            // The key says which of these it is for: signing with another fails before anything is sent.
            (Some(key), _) => [
                JwtSigningAlgorithm::ES256,
                JwtSigningAlgorithm::RS256,
                JwtSigningAlgorithm::ES384,
            ]
            .map(|signing_algorithm| ClientCredentialsConfig::PrivateKeyJwt {
                client_id: client_id.clone(),
                signing_key: key.clone().into_bytes(),
                signing_algorithm,
                token_endpoint_audience: None,
                scopes: scopes.clone(),
                resource: resource.clone(),
            })
            .to_vec(),
            (None, Some(secret)) => {
                vec![ClientCredentialsConfig::ClientSecret {
                    client_id: client_id.clone(),
                    client_secret: secret.clone(),
                    scopes: scopes.clone(),
                    resource,
                }]
            }
            (None, None) => {
                return Err(failed(
                    "--client-credentials needs --client-key, or a secret in MCPLOUPE_CLIENT_SECRET",
                ));
            }
        };
        let exchange = move || async move {
            for way in ways {
                manager
                    .configure_client_credentials(&way)
                    .map_err(explained)?;
                match manager.exchange_client_credentials(&way).await {
                    Err(AuthError::JwtSigningError(_)) => {}
                    tokens => return tokens.map_err(explained),
                }
            }
            Err(failed(
                "--client-key is not an RSA, P-256 or P-384 private key in PEM form",
            ))
        };
        // The library's future may not move between threads, as a task's must.
        let tokens =
            tokio::task::spawn_blocking(|| tokio::runtime::Handle::current().block_on(exchange()))
                .await
                .map_err(failed)??;
        Ok(with_tokens(
            self.new_login(issuer, (client_id, None), String::new(), scopes),
            &tokens,
        ))
    }

    fn new_login(
        &self,
        issuer: String,
        (client_id, client_secret): (String, Option<String>),
        redirect_uri: String,
        scopes: Vec<String>,
    ) -> Login {
        let (resource, tolerated) = (self.resource(), self.remote.login.tolerated.clone());
        Login {
            resource,
            issuer,
            client_id,
            client_secret,
            redirect_uri,
            scopes,
            access_token: String::new(),
            refresh_token: None,
            tolerated,
        }
    }
}

async fn refresh(manager: &mut AuthorizationManager, login: Login) -> Result<Login, AuthError> {
    let tokens = json!({ "access_token": login.access_token, "token_type": "Bearer", "refresh_token": login.refresh_token });
    let stored = StoredCredentials::new(
        login.client_id.clone(),
        serde_json::from_value(tokens).ok(),
        login.scopes.clone(),
        None,
    );
    let store = InMemoryCredentialStore::new();
    store
        .save(stored.with_issuer(Some(login.issuer.clone())))
        .await?;
    manager.set_credential_store(store);
    let mut client = OAuthClientConfig::new(&login.client_id, &login.redirect_uri);
    client.client_secret.clone_from(&login.client_secret);
    manager.configure_client(client)?;
    Ok(with_tokens(login, &manager.refresh_token().await?))
}

fn with_tokens(login: Login, response: &OAuthTokenResponse) -> Login {
    let response = json!(response);
    let token = |name: &str| response[name].as_str().map(str::to_owned);
    Login {
        access_token: token("access_token").unwrap_or_default(),
        refresh_token: token("refresh_token").or(login.refresh_token),
        ..login
    }
}
