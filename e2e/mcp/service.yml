# `run` fills in the digest of its token.
enclaves:
  - script:
    repos:
      - { repo: acme/billing, sensitivity: internal, cap: 64/30d }
service:
  callers:
    - name: sdk
      token-sha256: "DIGEST"
      repos: [acme/billing]
      ask: [script]
