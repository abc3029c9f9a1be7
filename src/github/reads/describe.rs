//! What an agent is told of a tool.

use indexmap::IndexSet;
use rmcp::model::ToolAnnotations;
use serde_json::{Value, json};

use super::Reads;
use crate::toolsets::{Paging, Subject, Tool};

pub fn tool(reads: &Reads, tool: &'static Tool) -> rmcp::model::Tool {
    let mut properties = Value::from(tool.arguments.clone());
    let mut required = Vec::new();
    let methods: IndexSet<_> = reads.routes(tool).flat_map(|route| &route.method).collect();
    if !methods.is_empty() {
        properties["method"] = json!({"type": "string", "enum": methods});
        required.push("method");
    }
    if tool.subject == Subject::Repository {
        properties["owner"] = json!({"type": "string"});
        properties["repo"] =
            json!({"type": "string", "description": "The name, without the owner"});
        required.extend(["owner", "repo"]);
    }
    required.extend(tool.required.iter().map(String::as_str));
    for route in reads.routes(tool) {
        match route.paging {
            Paging::Number => properties["page"] = json!({"type": "integer", "minimum": 1}),
            Paging::Cursor => {
                let about = "The `endCursor` of the result before";
                properties["after"] = json!({"type": "string", "description": about});
            }
            Paging::None | Paging::Whole => continue,
        }
        properties["perPage"] = json!({"type": "integer", "minimum": 1, "maximum": 100});
    }

    let mut description = tool.about.clone();
    if matches!(tool.subject, Subject::Repository | Subject::Search) {
        description += &format!(" Only for: {}.", reads.names());
    }
    if let Some(most) = reads.access.max_calls.get(&*tool.name) {
        description += &format!(" Calls allowed: {most}.");
    }
    let schema = json!({"type": "object", "properties": properties, "required": required});
    rmcp::model::Tool::new(&*tool.name, description, rmcp::model::object(schema))
        .annotate(ToolAnnotations::new().read_only(true))
}
