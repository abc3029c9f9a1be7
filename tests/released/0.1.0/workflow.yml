enclaves:
  - script:
    repos:
      - {repo: acme/private, sensitivity: confidential}
      - {repo: acme/open, sensitivity: public}
      - {repo: acme/vault, sensitivity: sealed}
safe-outputs:
  add-comment: {target: 1}
  create-issue: {title-prefix: "[agent] ", labels: [automated]}
  create-pull-request:
