# When a maintainer labels an issue `ask-pinhole`, an agent finds out whether a private repository
# is affected, and comments. Copy enclaves.md to .github/, put your repositories in it, and set:
#
#   variable PINHOLE_REPOSITORY   owner/name of a copy of Pinhole that this workflow can read
#   variable PINHOLE_COMMIT       the commit of it that you have reviewed
#   variable PINHOLE_ARCHIVE      the URL of that commit's x86_64 archive; without it, each job builds
#   variable PINHOLE_SHA256       the archive's checksum
#   secret PRIVATE_REPOS_TOKEN    reads the contents of the private repositories
#   secret AGENT_API_KEY          an Anthropic API key
name: Triage

on:
  issues:
    types: [labeled]

permissions: {}

jobs:
  agent:
    if: github.event.label.name == 'ask-pinhole'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      issues: read
    env:
      PINHOLE_WORKFLOW: ${{ github.workspace }}/project/.github/enclaves.md
    steps:
      - uses: actions/checkout@v6
        with:
          path: project
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.PINHOLE_REPOSITORY }}
          ref: ${{ vars.PINHOLE_COMMIT }}
          path: pinhole
          persist-credentials: false
      - uses: ./pinhole
        with:
          archive: ${{ vars.PINHOLE_ARCHIVE }}
          sha256: ${{ vars.PINHOLE_SHA256 }}
          vars: ${{ toJSON(vars) }}
      - run: npm install --global @anthropic-ai/claude-code@2.1.358

      - name: Run the agent
        env:
          GH_TOKEN: ${{ secrets.PRIVATE_REPOS_TOKEN }}
          GITHUB_TOKEN: ${{ github.token }}
          PINHOLE_PRIMARY_API_KEY: ${{ secrets.AGENT_API_KEY }}
          MCP_TOOL_TIMEOUT: "200000"
          PROMPT: >-
            Read issue ${{ github.event.issue.number }} of ${{ github.repository }}.
            Use the enclave tools to learn whether it affects the private repository.
            Quote before you call. Then comment on the issue with what you found.
        # The agent gets a copy, since actions/checkout runs git in the original when the job ends.
        run: |
          cp -a project "$RUNNER_TEMP/work"
          cd "$RUNNER_TEMP/work"
          # shellcheck disable=SC2016  # PINHOLE_MCP_CONFIG is set only inside the container.
          pinhole run --freeze --env PROMPT --env MCP_TOOL_TIMEOUT -- sh -c \
            'claude -p "$PROMPT" --mcp-config "$PINHOLE_MCP_CONFIG" --allowedTools mcp__pinhole'

      - name: Report what was spent
        if: ${{ !cancelled() }}
        run: pinhole report --format markdown >>"$GITHUB_STEP_SUMMARY"

      - run: pinhole apply --export "$RUNNER_TEMP/proposals.json"
      - uses: actions/upload-artifact@v7
        with:
          name: proposals
          path: ${{ runner.temp }}/proposals.json
          retention-days: 1

  apply:
    needs: agent
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.PINHOLE_REPOSITORY }}
          ref: ${{ vars.PINHOLE_COMMIT }}
          path: pinhole
          persist-credentials: false
      - uses: ./pinhole
        with:
          archive: ${{ vars.PINHOLE_ARCHIVE }}
          sha256: ${{ vars.PINHOLE_SHA256 }}
          enclaves: false
      - uses: actions/download-artifact@v8
        with:
          name: proposals
      - run: pinhole apply --from proposals.json
        env:
          GITHUB_TOKEN: ${{ github.token }}
