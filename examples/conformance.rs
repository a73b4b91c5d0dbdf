//! The client under test for the official conformance suite: the product's own client, told what each scenario wants.
//!
//! `interop/run` starts it. The suite passes the server's URL as the last argument, and the scenario in the environment.

use anyhow::{Context, Result};
use mcploupe::app::engine::answers;
use mcploupe::client::{Client, Driver, Options};
use mcploupe::protocol::json::each;
use mcploupe::protocol::{ListKind, Request};
use mcploupe::schema::Field;
use mcploupe::schema::form::Form;
use mcploupe::secrets::Secrets;
use mcploupe::transport::{Endpoint, Remote, login, web_client};
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO")?;
    let context: Value = std::env::var("MCP_CONFORMANCE_CONTEXT")
        .map_or(Ok(Value::Null), |text| serde_json::from_str(&text))?;
    let mut remote = Remote::new(
        std::env::args()
            .next_back()
            .context("no URL was given")?
            .parse()?,
    );
    remote.login = login::Options {
        is_interactive: true,
        is_transient: true,
        is_machine: scenario.contains("client-credentials"),
        client_key: context["private_key_pem"].as_str().map(str::to_owned),
        client_id: context["client_id"].as_str().map(str::to_owned),
        client_secret: context["client_secret"].as_str().map(str::to_owned),
        client_metadata_url: Some("https://conformance-test.local/client-metadata.json".into()),
        ..login::Options::default()
    };
    let lists = if scenario == "http-standard-headers" {
        ListKind::ALL.into()
    } else {
        vec![ListKind::Tools]
    };
    let mut driver = Driver::start(
        Endpoint::Remote(remote.into()),
        Options {
            lists,
            ..Options::default()
        },
        Secrets::default(),
    );
    run_until(&mut driver, Client::has_listed).await?;
    for request in requests(&scenario, &context, driver.client()) {
        let call = driver.client_mut().call(request)?;
        run_until(&mut driver, |client| {
            client.session().calls[call].outcome().is_some()
        })
        .await?;
    }
    driver.client_mut().close();
    run_until(&mut driver, |client| client.end().is_some()).await
}

fn requests(scenario: &str, context: &Value, client: &Client) -> Vec<Request> {
    let entries = |kind| {
        client
            .session()
            .listing(kind)
            .entries
            .iter()
            .filter(|entry| entry.problem.is_none())
    };
    match scenario {
        "initialize" | "json-schema-ref-no-deref" => Vec::new(),
        "tools_call" => vec![Request::tool("add_numbers", json!({ "a": 2, "b": 3 }))],
        "http-custom-headers" => each(&context["toolCalls"])
            .filter_map(|call| {
                Some(Request::tool(
                    call["name"].as_str()?,
                    call["arguments"].clone(),
                ))
            })
            .collect(),
        _ => [ListKind::Tools, ListKind::Resources, ListKind::Prompts]
            .into_iter()
            .flat_map(entries)
            .map(|entry| entry.request(json!({})))
            .collect(),
    }
}

/// Plays the user: visits each login address, and accepts each question with its defaults.
async fn run_until(driver: &mut Driver, is_done: impl Fn(&Client) -> bool) -> Result<()> {
    let mut visited = None;
    while !is_done(driver.client()) {
        let client = driver.client_mut();
        if let Some(end) = client.end() {
            return Err(end.clone().into());
        }
        if let Some(address) = client
            .login
            .clone()
            .filter(|address| visited.as_ref() != Some(address))
        {
            let response = web_client(&address.parse()?, &[])
                .build()?
                .get(&address)
                .send()
                .await?;
            client.paste_redirect(
                response
                    .headers()
                    .get("location")
                    .context("the login did not redirect")?
                    .to_str()?,
            );
            visited = Some(address);
        }
        let Some(question) = client.questions().next().cloned() else {
            driver.step().await;
            continue;
        };
        let mut form = Form::new(Field::root(answers::schema_of(&question)));
        form.fill_defaults();
        client.answer(question.id, answers::accepting(&question, form.value()));
    }
    Ok(())
}
