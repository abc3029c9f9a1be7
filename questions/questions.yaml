questions:
  depends-on:
    about: >-
      Whether it depends on a version of the package below the given one (npm, PyPI, Cargo, Go, or
      Maven's group:artifact), directly or in a lock file
    script: questions/depends_on.py
    arguments:
      package: { type: string, maxLength: 214, pattern: "[@A-Za-z0-9/:._~-]+" }
      below: { type: string, maxLength: 64 }
    schema: { type: enum, values: ["yes", "no", "unknown"] }
  uses-symbol:
    about: Whether its own code names the symbol, such as yaml.load, outside comments and strings
    script: questions/uses_symbol.py
    arguments:
      symbol: { type: string, maxLength: 200 }
    schema: { type: enum, values: ["yes", "no", "unknown"] }
  imports:
    about: >-
      Whether its own code imports the module or anything within it, such as os.path, @scope/name,
      net/http or std::fs
    script: questions/imports.py
    arguments:
      module: { type: string, maxLength: 214 }
    schema: { type: enum, values: ["yes", "no", "unknown"] }
  has-file:
    about: Whether the path of a file matches the pattern, written with *, ? and ** as in .gitignore
    script: questions/has_file.py
    arguments:
      pattern: { type: string, maxLength: 256 }
    schema: { type: enum, values: ["yes", "no", "unknown"] }
  # With this one an asker can test a guess about any text. Remove it if that is too much.
  has-line:
    about: >-
      Whether a line holds the pattern (plain text, or a Python regular expression) in a text file
      whose path matches `files`, written as in .gitignore
    script: questions/has_line.py
    arguments:
      files: { type: string, maxLength: 256 }
      pattern: { type: string, maxLength: 256 }
      syntax: { type: enum, values: [text, regex] }
    schema: { type: enum, values: ["yes", "no", "unknown"] }
  licence:
    about: Which licence it states (GPL includes the LGPL and the AGPL)
    script: questions/licence.py
    schema: { type: enum, values: [MIT, Apache-2.0, BSD, GPL, other, several, none, unknown] }
  licensed-under:
    about: Whether the licence, an SPDX identifier, is one of those that it states
    script: questions/licensed_under.py
    arguments:
      licence: { type: string, maxLength: 64, pattern: "[A-Za-z0-9.+-]+" }
    schema: { type: enum, values: ["yes", "no", "unknown"] }
  language-version:
    about: >-
      Whether the oldest version of the language that it accepts is older than the given one, the
      same or newer (mixed if its projects differ)
    script: questions/language_version.py
    arguments:
      language: { type: enum, values: [python, node, go, rust, java] }
      version: { type: string, maxLength: 16, pattern: "[0-9]+([.][0-9]+)*" }
    schema: { type: enum, values: [older, same, newer, mixed, unstated, unknown] }
  # Answers `unknown` for a repository without `history: true`.
  changed-within:
    about: >-
      Whether a commit changed the file or folder (. for any) in the last so many days.
      Only for a repository that has .git
    script: questions/changed_within.py
    arguments:
      path: { type: string, maxLength: 256 }
      days: { type: integer, minimum: 1, maximum: 3650 }
    schema: { type: enum, values: ["yes", "no", "unknown"] }
