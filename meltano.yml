project_id: tap-lakefiles
send_anonymous_usage_stats: false
default_environment: dev
environments:
- name: dev
plugins:
  extractors:
  - name: tap-lakefiles
    namespace: tap_lakefiles
    pip_url: .
    executable: tap-lakefiles
    capabilities: [about, activate-version, batch, catalog, discover, state, structured-logging]
    # A cached catalog would hide new tables and columns.
    use_cached_catalog: false
    commands:
      load:
        args: --config ENV --load
        description: Write the tables to the destination, with no loader.
    settings:
    - name: tables
      kind: array
      sensitive: true
      description: The sources. Marked sensitive because a path or its storage may hold credentials.
    - name: defaults
      kind: object
      sensitive: true
      description: Entry keys that apply to every entry, such as storage.
    - name: compat
      kind: string
      description: Set to tap-spreadsheets-anywhere to keep that tap's configs, state and tables.
    - name: destination
      kind: object
      sensitive: true
      description: The folder, bucket or PostgreSQL database that the load command writes to.
    - name: threads
      kind: integer
      description: Worker threads.
    - name: checkpoint_rows
      kind: integer
      description: Rows between STATE messages.
    - name: batch_config
      kind: object
      sensitive: true
      description: Send BATCH messages instead of RECORDs.
    - name: audit
      kind: boolean
      description: Add the stream lakefiles_audit, with a record for each file.
    - name: shard
      kind: string
      description: Take a stable share of each table's files, such as 2/8.
    # Only with compat: the credentials of Matatika's fork.
    - name: aws_access_key_id
      sensitive: true
    - name: aws_secret_access_key
      sensitive: true
    - name: azure_storage_connection_string
      sensitive: true
    - name: google_application_credentials
      sensitive: true
    - name: ssh_private_key
      sensitive: true
    - name: ssh_passphrase
      sensitive: true
    - name: username
    - name: password
      sensitive: true
    - name: oauth_credentials
      kind: object
      sensitive: true
    config:
      tables:
      - name: orders
        path: sample_configs/data/orders
        key_properties: [Order ID]
        file_date_format: yyyyMMdd
  loaders:
  - name: target-jsonl
    namespace: target_jsonl
    pip_url: target-jsonl
    executable: target-jsonl
    config:
      destination_path: output
      do_timestamp_file: false
