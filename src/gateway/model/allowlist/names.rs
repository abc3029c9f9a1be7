//! The documented types that the allowlists leave out, so that a refusal can name one.
//!
//! A `type` is a container's own text, which may hold private source and goes to no log. What is
//! logged is the entry of this list that it matches.

/// The names are separated by white space.
const REFUSED_TYPES: &str = "
    advisor advisor_tool_result apply_patch apply_patch_call apply_patch_call_output audio_url bash
    bash_code_execution_tool_result browser_search browser_state browser_toolset clock clock_call
    clock_call_output code_execution code_execution_tool_result code_interpreter
    code_interpreter_call computer computer_call computer_call_output computer_toolset
    computer_use_preview connector container_upload current_time_reminder document_library
    document_url fallback file file_search file_search_call grammar image_generation
    image_generation_call input_audio input_video input_video_reference item_reference local_shell
    local_shell_call local_shell_call_output mcp mcp_approval_request mcp_approval_response mcp_call
    mcp_list_tools mcp_tool_listing mcp_tool_result mcp_tool_use mcp_toolset memory multi_agent_call
    multi_agent_call_output openrouter:web_fetch openrouter:web_search program program_output
    programmatic_tool_calling reasoning.server_tool_call reasoning_deadline resource resource_link
    server_tool_use shell shell_call shell_call_output text_editor
    text_editor_code_execution_tool_result tool_reference tool_search_tool_bm25
    tool_search_tool_regex tool_search_tool_result url video_metadata_call
    video_metadata_call_output video_read video_read_call video_read_call_output video_url wait
    web_fetch web_fetch_tool_result web_search web_search_call web_search_preview
    web_search_tool_result
";

/// The list's name for a type. The date that versions a tool (`web_search_20250305`) is left off,
/// since its digits are the container's to choose.
pub fn documented(given: &str) -> Option<&'static str> {
    let undated = given.split_once("_20").map_or(given, |(name, _date)| name);
    REFUSED_TYPES.split_whitespace().find(|name| *name == undated)
}
