//! OAuth against a loopback server that is both the resource and its authorization server.

use std::io::Write;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::harness::{Sandbox, until};
use super::web::{self, Request};

#[derive(Default)]
struct Authority {
    /// The access token that is good now.
    valid: String,
    issued: usize,
    grants: Vec<String>,
}

pub(super) fn parameter(query: &str, name: &str) -> String {
    url::form_urlencoded::parse(query.as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
        .unwrap_or_default()
}

fn handle(authority: &mut Authority, request: &Request) {
    let origin = format!("http://{}", request.header("host"));
    let message: Value = serde_json::from_str(&request.body).unwrap_or_default();
    match request.path.as_str() {
        "/resource" => request.reply_json(
            200,
            &json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] }),
        ),
        "/.well-known/oauth-authorization-server" => {
            let mut metadata = json!({ "issuer": origin, "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"] });
            for step in &["authorization", "token", "registration"] {
                metadata[format!("{step}_endpoint")] = format!("{origin}/{step}").into();
            }
            request.reply_json(200, &metadata);
        }
        "/registration" => request.reply_json(
            201,
            &json!({ "client_id": "registered", "redirect_uris": message["redirect_uris"] }),
        ),
        "/token" if request.method == "POST" => {
            authority.issued += 1;
            authority.valid = format!("access-c0ffee{}", authority.issued);
            authority
                .grants
                .push(parameter(&request.body, "grant_type"));
            request.reply_json(200, &json!({ "access_token": authority.valid, "token_type": "Bearer", "refresh_token": "refresh-5eed5eed" }));
        }
        "/mcp" if request.header("authorization") != format!("Bearer {}", authority.valid) => {
            request.reply(
                401,
                &[(
                    "WWW-Authenticate",
                    &format!("Bearer resource_metadata=\"{origin}/resource\""),
                )],
                "",
            );
        }
        "/mcp" => {
            let result = json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "tools": [] });
            request.reply_json(
                200,
                &json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }),
            );
        }
        _ => request.reply(404, &[], ""),
    }
}

fn serve() -> (Arc<Mutex<Authority>>, String) {
    let authority = Arc::new(Mutex::new(Authority {
        valid: "none yet".into(),
        ..Authority::default()
    }));
    let shared = authority.clone();
    (
        authority,
        web::serve(move |request| handle(&mut shared.lock().unwrap(), &request)) + "/mcp",
    )
}

/// Where the authorization server would send the browser, once the address has been opened.
fn redirect(sandbox: &Sandbox) -> url::Url {
    until(|| sandbox.read("opened").ends_with('\n'), "the browser");
    let opened = sandbox.read("opened");
    let query = opened.trim().split_once('?').unwrap().1;
    assert_eq!(parameter(query, "code_challenge_method"), "S256");
    format!(
        "{}?code=code-0ddba11&state={}",
        parameter(query, "redirect_uri"),
        parameter(query, "state")
    )
    .parse()
    .unwrap()
}

/// Visits the redirect as a browser would. The caller keeps the connection open until the login has ended.
pub(super) fn follow_redirect(sandbox: &Sandbox) -> std::net::TcpStream {
    let callback = redirect(sandbox);
    let mut browser = std::net::TcpStream::connect(callback.authority()).unwrap();
    write!(
        browser,
        "GET {}?{} HTTP/1.1\r\nHost: {}\r\n\r\n",
        callback.path(),
        callback.query().unwrap(),
        callback.authority()
    )
    .unwrap();
    browser
}

pub(super) fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let browser = sandbox.script("browser", "echo \"$1\" > opened");
    sandbox.with("BROWSER", &browser)
}

#[test]
fn a_login_is_kept_privately_refreshed_and_forgotten() {
    let (sandbox, (authority, url)) = (sandbox(), serve());
    sandbox
        .run(&format!("tools {url}"))
        .exits(3)
        .tells("mcploupe login");
    let mut login = sandbox.start(&format!("mcploupe login {url} --record tape.jsonl"));
    let _browser = follow_redirect(&sandbox);
    assert!(login.0.wait().unwrap().success());
    sandbox.shell("ls -l own/state/logins").prints("-rw-------");

    authority.lock().unwrap().valid = "expired".into();
    sandbox
        .run(&format!("tools {url} --record tape.jsonl"))
        .exits(0);
    assert_eq!(
        authority.lock().unwrap().grants,
        ["authorization_code", "refresh_token"]
    );
    let tape = sandbox.read("tape.jsonl");
    assert!(
        tape.contains("/token")
            && !["c0ffee", "5eed5eed", "0ddba11"]
                .iter()
                .any(|secret| tape.contains(secret)),
        "{tape}"
    );

    sandbox
        .run(&format!("logout {url}"))
        .exits(0)
        .tells("Forgot");
    sandbox.run(&format!("tools {url}")).exits(3).tells("401");
}

#[test]
fn the_dashboard_asks_before_opening_a_login_and_takes_a_pasted_redirect() {
    let (sandbox, (_, url)) = (sandbox(), serve());
    let screen = sandbox.screen(&url);
    screen.shows("The server needs a login");
    assert_eq!(sandbox.read("opened"), "");
    screen
        .keys("\r")
        .keys(&format!("\x1b[200~{}\x1b[201~\r", redirect(&sandbox)))
        .shows("● connected");
    screen.keys("5/token\r").shows("200 POST");
}

#[test]
fn a_login_of_format_version_1_still_opens() {
    let (sandbox, (authority, url)) = (sandbox(), serve());
    authority.lock().unwrap().valid = "stored-access-token".into();
    sandbox.write(
        &format!("own/state/logins/{}", mcploupe::os::files::name_for(&url)),
        include_str!("../samples/login-v1.json"),
    );
    sandbox.run(&format!("tools {url}")).exits(0);
}

#[test]
fn a_login_goes_to_the_registered_address_and_tolerates_only_the_named_fault() {
    let authority = Mutex::new(Authority {
        valid: "none yet".into(),
        ..Authority::default()
    });
    let origin = web::serve(move |request| {
        if request.path != "/.well-known/oauth-authorization-server" {
            return handle(&mut authority.lock().unwrap(), &request);
        }
        let origin = format!("http://{}", request.header("host"));
        let endpoint = |step: &str| format!("{origin}/{step}");
        request.reply_json(200, &json!({ "issuer": origin, "response_types_supported": ["code"], "authorization_endpoint": endpoint("authorization"), "token_endpoint": endpoint("token") }));
    });
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let (sandbox, registered) = (sandbox(), format!("http://127.0.0.1:{port}/back/here"));
    let login = format!("login {origin}/mcp --client-id mine --redirect-uri {registered}");
    sandbox
        .run(&format!("{login} --tolerate wrong-issuer"))
        .exits(3)
        .tells("--tolerate unlisted-pkce");
    let mut running = sandbox.start(&format!("mcploupe {login} --tolerate unlisted-pkce"));
    assert!(redirect(&sandbox).as_str().starts_with(&registered));
    let _browser = follow_redirect(&sandbox);
    assert!(running.0.wait().unwrap().success());
}
