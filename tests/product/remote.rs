//! Servers reached by URL.

use super::harness::{ERAS, Sandbox};
use super::web;

#[test]
fn every_transport_and_era_is_found_without_a_flag() {
    for options in ["http legacy", "http modern", "sse"] {
        let sandbox = Sandbox::new();
        let (_server, url) = sandbox.listen(&format!("fixture {options}"));
        sandbox
            .run(&format!("call sum a=2 b=3 -s {url}"))
            .exits(0)
            .prints("5");
        sandbox
            .run(&format!("call bake -s {url}"))
            .exits(0)
            .prints("baked");
        sandbox
            .run(&format!("call interview --answer city=Oslo -s {url}"))
            .exits(0)
            .prints("Oslo");
    }
}

#[test]
fn a_modern_call_is_mirrored_in_headers() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("fixture http modern journal=journal");
    sandbox
        .run(&format!(
            "call region name=Zürich -H 'X-One: 1' -H 'X-Two: 2' -s {url}"
        ))
        .exits(0);
    let headers = &sandbox.received("tools/call")[0]["headers"];
    let wanted = [
        ("mcp-method", "tools/call"),
        ("mcp-name", "region"),
        ("mcp-param-region", "=?base64?WsO8cmljaA==?="),
        ("x-one", "1"),
        ("x-two", "2"),
    ];
    for (name, value) in &wanted {
        assert_eq!(headers[name], *value);
    }
}

#[test]
fn a_token_is_sent_and_never_shown() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let (_server, url) = sandbox.listen(&format!("fixture http {era} token=right-9f31c2"));
        sandbox
            .run(&format!("tools {url}"))
            .exits(3)
            .tells("401")
            .tells("mcploupe login");
        sandbox
            .run(&format!(
                "tools {url} -H 'Authorization: Bearer wrong-77aa12'"
            ))
            .exits(3)
            .never_says("wrong-77aa12");
        sandbox
            .run(&format!(
                "tools {url} -H 'Authorization: Bearer right-9f31c2'"
            ))
            .exits(0);
        sandbox
            .run(&format!("tools {url} -H 'X-A: 1\nX-B: 2'"))
            .exits(2)
            .tells("line break");
    }
}

#[test]
fn an_expired_session_is_renewed_but_a_cut_call_is_not_sent_again() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("fixture http fault=expiry");
    sandbox
        .run(&format!("call sum a=2 b=3 -s {url}"))
        .exits(0)
        .tells("session expired");
    let (_server, url) = sandbox.listen("fixture http fault=cut journal=journal");
    sandbox
        .run(&format!("call lock -s {url}"))
        .exits(3)
        .tells("may have run");
    assert_eq!(sandbox.arguments().len(), 1);
}

#[test]
fn each_way_of_not_being_a_server_has_its_explanation() {
    let sandbox = Sandbox::new();
    let (_server, url) = sandbox.listen("fixture http journal=journal");
    let elsewhere = url.clone();
    let origin = web::serve(move |request| match request.path.as_str() {
        "/page" => request.reply(
            200,
            &[("Content-Type", "text/html")],
            "<html><title>Welcome</title></html>",
        ),
        "/gateway" => request.reply(502, &[], "<h1>Bad Gateway</h1>"),
        "/moved" => request.reply(307, &[("Location", &elsewhere)], ""),
        _ => request.reply(404, &[], ""),
    });
    for (path, told) in [
        ("page", "a web page"),
        ("gateway", "502"),
        ("moved", &url),
        ("wrong", "check the path"),
    ] {
        sandbox
            .run(&format!("tools {origin}/{path}"))
            .exits(3)
            .tells(told);
    }
    assert_eq!(
        sandbox.read("journal"),
        "",
        "a redirect to another origin was followed"
    );
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    sandbox
        .run(&format!("tools http://{closed}/mcp"))
        .exits(3)
        .tells("refused");
}

#[test]
fn a_task_is_cancelled_before_a_command_leaves() {
    for era in ERAS {
        let sandbox = Sandbox::new();
        let (_server, url) = sandbox.listen(&format!("fixture http {era} journal=journal"));
        let mut call = sandbox.start(&format!("mcploupe call bake fate=endless -s {url}"));
        sandbox.until_received("tasks/get", 1);
        sandbox
            .shell(&format!("kill -INT {}", call.0.id()))
            .exits(0);
        call.0.wait().unwrap();
        sandbox.until_received("tasks/cancel", 1);
    }
}

/// Ends TLS for a loopback server, with a certificate that nothing trusts. Gives its address and the certificate.
fn behind_tls(url: &str) -> (String, String) {
    use std::io::{Read, Write};
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth();
    let config = std::sync::Arc::new(
        config
            .with_single_cert(vec![made.cert.der().clone()], key.into())
            .unwrap(),
    );
    let (listener, inner) = (
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        url::Url::parse(url).unwrap(),
    );
    let address = format!(
        "https://localhost:{}/mcp",
        listener.local_addr().unwrap().port()
    );
    let relay = move |stream: std::net::TcpStream| -> std::io::Result<()> {
        let mut outer = rustls::StreamOwned::new(
            rustls::ServerConnection::new(config.clone()).unwrap(),
            stream,
        );
        let (mut request, mut piece) = (Vec::new(), [0; 4096]);
        // Each request here is one JSON object.
        while !request.ends_with(b"}") {
            let length = outer.read(&mut piece)?;
            request.extend(&piece[..length]);
        }
        let mut server = std::net::TcpStream::connect(inner.authority())?;
        server.write_all(&request)?;
        std::io::copy(&mut server, &mut outer).map(drop)
    };
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|stream| drop(relay(stream)));
    });
    (address, made.cert.pem())
}

#[test]
fn a_private_certificate_is_trusted_only_with_ca_cert() {
    let origin = super::web::serve(|request| {
        let message: serde_json::Value = serde_json::from_str(&request.body).unwrap();
        let result = serde_json::json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "tools": [] });
        let body = serde_json::json!({ "jsonrpc": "2.0", "id": message["id"], "result": result })
            .to_string();
        request.reply(
            200,
            &[
                ("Content-Type", "application/json"),
                ("Content-Length", &body.len().to_string()),
            ],
            &body,
        );
    });
    let (sandbox, (url, certificate)) = (Sandbox::new(), behind_tls(&origin));
    sandbox.write("right.pem", certificate);
    sandbox.write("other.pem", behind_tls(&origin).1);
    sandbox
        .run(&format!("tools {url} --ca-cert other.pem"))
        .exits(3)
        .tells("certificate");
    sandbox
        .run(&format!("tools {url} --ca-cert right.pem"))
        .exits(0);
}
