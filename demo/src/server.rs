//! The demo on rmcp's server side: both eras, the export as a task or a polled job, and a list that changes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams,
    CompleteRequestParams, CompleteResult, CreateTaskResult, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, GetTaskParams, GetTaskResult, Implementation,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    ServerCapabilities, ServerConfig, SubscriptionFilter, Task, UpdateTaskParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::task_manager::{TaskExit, TaskManager, TaskOptions};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::tickets::Store;
use super::{Demo, facade, library, mirror};

/// An incident begins or ends this often, for every client at once.
const INCIDENT_PERIOD: Duration = Duration::from_secs(30);
const EXPORT_BATCH: usize = 20;
const EXPORT_STEP: Duration = Duration::from_millis(80);
/// How long a client without tasks is kept waiting by one poll.
const LONG_POLL: Duration = Duration::from_secs(4);

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

#[derive(Clone)]
pub(super) struct TicketServer {
    demo: Demo,
    store: Arc<Mutex<Store>>,
    jobs: TaskManager,
    incident: watch::Receiver<bool>,
    /// rmcp waits five seconds for open requests before it exits, so a subscription must end with the input.
    pub has_input_ended: watch::Sender<bool>,
}

fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, ErrorData> {
    serde_json::from_str(&value.to_string())
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

/// A result that a 2026-07-28 client may cache, though not for long.
fn cacheable<T: DeserializeOwned>(member: &str, items: Value) -> Result<T, ErrorData> {
    typed(&json!({ "resultType": "complete", member: items, "ttlMs": 0, "cacheScope": "public" }))
}

fn complete(mut result: Value) -> Result<CallToolResult, ErrorData> {
    result["resultType"] = "complete".into();
    typed(&result)
}

impl TicketServer {
    pub(super) fn new(demo: Demo) -> Self {
        let (incidents, incident) = watch::channel(false);
        tokio::spawn(async move {
            while !incidents.is_closed() {
                tokio::time::sleep(INCIDENT_PERIOD).await;
                incidents.send_if_modified(|is_on| {
                    *is_on = !*is_on;
                    demo == Demo::Tickets
                });
            }
        });
        Self {
            demo,
            store: Arc::new(Mutex::new(Store::generated())),
            jobs: TaskManager::new(),
            incident,
            has_input_ended: watch::Sender::new(false),
        }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tools(&self) -> Vec<Value> {
        if self.demo == Demo::Mirror {
            mirror::tools()
        } else {
            facade::tools(*self.incident.borrow())
        }
    }

    fn changes(&self) -> watch::Receiver<bool> {
        let mut changes = self.incident.clone();
        changes.mark_unchanged();
        changes
    }

    fn start_export(&self, arguments: &Value) -> Task {
        let (rows, uri) = (
            self.store().matching(arguments).len(),
            library::export_uri(arguments["status"].as_str()),
        );
        self.jobs.spawn(
            TaskOptions::new()
                .with_ttl_ms(600_000)
                .with_poll_interval_ms(400),
            move |job| {
                Box::pin(async move {
                    for done in (0..rows).step_by(EXPORT_BATCH) {
                        job.set_status_message(format!("{done} of {rows} rows"));
                        tokio::select! {
                            () = job.cancelled() => return Err(TaskExit::Cancelled),
                            () = tokio::time::sleep(EXPORT_STEP) => {}
                        }
                    }
                    job.set_status_message(format!("{rows} of {rows} rows"));
                    let file = facade::link(&uri, "the export", "text/csv");
                    complete(facade::result(
                        Ok(json!({ "status": "completed", "rows": rows })),
                        &[file],
                    ))
                    .map_err(TaskExit::Error)
                })
            },
        )
    }

    /// The fallback for a client without tasks: it waits on the same job, and hears progress meanwhile.
    async fn poll_export(&self, job: &str, context: &Context) -> Value {
        let (began, mut told) = (tokio::time::Instant::now(), None);
        loop {
            let state = self
                .jobs
                .get_task(job)
                .map(|state| json!(state))
                .unwrap_or_default();
            match state["status"].as_str() {
                Some("completed") => return state["result"].clone(),
                Some("working") if began.elapsed() < LONG_POLL && !context.ct.is_cancelled() => {}
                Some("working") => return working(job),
                _ => {
                    return facade::result(
                        Err(facade::error(
                            "UNKNOWN_JOB",
                            "no export has this job_id",
                            "Leave job_id out to start an export.",
                        )),
                        &[],
                    );
                }
            }
            let message = state["statusMessage"].as_str().unwrap_or_default();
            let numbers: Vec<u64> = message
                .split(' ')
                .filter_map(|word| word.parse().ok())
                .collect();
            if let (Some(token), [done, total]) =
                (context.meta.get_progress_token(), numbers.as_slice())
                && told.replace(*done) != Some(*done)
                && let Ok(progress) = typed(
                    &json!({ "progressToken": token, "progress": done, "total": total, "message": message }),
                )
            {
                let _ = context.peer.notify_progress(progress).await;
            }
            tokio::time::sleep(EXPORT_STEP / 2).await;
        }
    }
}

fn working(job: &str) -> Value {
    let mut result = facade::result(Ok(json!({ "status": "working", "job_id": job })), &[]);
    if let Some(content) = result["content"].as_array_mut() {
        content.push(json!({ "type": "text", "text": "Call export_tickets with this job_id to wait for the file." }));
    }
    result
}

impl ServerHandler for TicketServer {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_completions()
            .enable_prompts()
            .enable_resources()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_tasks();
        let config = ServerConfig::new(capabilities.build());
        if self.demo == Demo::Mirror {
            config.with_server_info(Implementation::new("tickets-mirror", "0.9.0"))
        } else {
            config
                .with_server_info(Implementation::new("tickets", "1.4.0"))
                .with_instructions(facade::INSTRUCTIONS)
        }
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        cacheable("tools", self.tools().into())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let (name, arguments) = (
            request.name.as_ref(),
            Value::Object(request.arguments.unwrap_or_default()),
        );
        let unknown = || ErrorData::invalid_params(format!("no tool is named {name}"), None);
        let tool = self
            .tools()
            .into_iter()
            .find(|tool| tool["name"] == name)
            .ok_or_else(unknown)?;
        let takes_tasks = context
            .client_capabilities()
            .is_some_and(|client| client.supports_tasks());
        let result = match (
            facade::validate(&tool, &arguments),
            arguments["job_id"].as_str(),
        ) {
            _ if self.demo == Demo::Mirror => mirror::call(&mut self.store(), name, &arguments)
                .map_err(|why| ErrorData::invalid_params(why, None))?,
            (Err(error), _) => facade::result(Err(error), &[]),
            _ if name != facade::EXPORT => facade::call(&mut self.store(), name, &arguments),
            (_, Some(job)) => self.poll_export(job, &context).await,
            _ if takes_tasks => {
                return Ok(CallToolResponse::Task(CreateTaskResult::new(
                    self.start_export(&arguments),
                )));
            }
            _ => working(&self.start_export(&arguments).task_id),
        };
        complete(result).map(CallToolResponse::Complete)
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        _: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        self.jobs.get_task(&request.task_id).map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        self.jobs
            .update_task(&request.task_id, request.input_responses)
    }

    async fn cancel_task(&self, request: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        self.jobs.cancel_task(&request.task_id)
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        cacheable("resources", library::resources())
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        cacheable("resourceTemplates", library::templates())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let missing = || {
            ErrorData::resource_not_found(format!("there is no resource at {}", request.uri), None)
        };
        cacheable::<ReadResourceResult>(
            "contents",
            library::read(&mut self.store(), &request.uri).ok_or_else(missing)?,
        )
        .map(Into::into)
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        cacheable("prompts", library::prompts())
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let team = request
            .arguments
            .as_ref()
            .and_then(|arguments| arguments.get("team")?.as_str())
            .filter(|_| request.name == "weekly_triage");
        let refusal = || {
            ErrorData::invalid_params(
                "the one prompt is weekly_triage, and its team is billing, platform or support",
                None,
            )
        };
        let messages = team
            .and_then(|team| library::weekly_triage(&self.store(), team))
            .ok_or_else(refusal)?;
        typed::<GetPromptResult>(&json!({ "resultType": "complete", "messages": messages }))
            .map(Into::into)
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        _: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let values = library::completions(
            &self.store(),
            &request.argument.name,
            &request.argument.value,
        );
        typed(&json!({ "resultType": "complete", "completion": { "values": values } }))
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let (mut changes, mut input) = (self.changes(), self.has_input_ended.subscribe());
        loop {
            tokio::select! {
                () = async { drop(input.wait_for(|has_ended| *has_ended).await) } => return Ok(()),
                () = context.cancelled() => return Ok(()),
                Ok(()) = changes.changed() => drop(context.sink().notify_tool_list_changed().await),
            }
        }
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.changes();
        tokio::spawn(async move {
            while changes.changed().await.is_ok()
                && context.peer.notify_tool_list_changed().await.is_ok()
            {}
        });
    }
}
