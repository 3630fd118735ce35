# The deployments. `phosflow serve` runs them itself. For a process work pool (see docs/operating.md):
#
#   export PHOSFLOW_WAREHOUSE=/data/warehouse.duckdb PHOSFLOW_STUDIES='/data/studies/*/study.yaml'
#   prefect worker start --pool phosflow --type process --install-policy never --limit 4 &
#   prefect deploy --all
name: phosflow

# The flows come from the installed package, so a run pulls no code.
pull: []

definitions:
  pool: &pool
    name: phosflow

deployments:
  - name: scheduled
    entrypoint: phosflow.flows.study.run_studies
    work_pool: *pool
    parameters:
      warehouse: "{{ $PHOSFLOW_WAREHOUSE }}"
      studies: ["{{ $PHOSFLOW_STUDIES }}"]
      settle_seconds: 15
    # Ticks that come while two others run, or that piled up while no worker ran, are cancelled.
    concurrency_limit: {limit: 2, collision_strategy: CANCEL_NEW}
    schedules:
      - interval: 300

  - name: on-new-version
    entrypoint: phosflow.flows.study.reanalyse
    work_pool: *pool
    parameters:
      warehouse: "{{ $PHOSFLOW_WAREHOUSE }}"
    concurrency_limit: {limit: 2, collision_strategy: ENQUEUE}
    # The warehouse's path is not matched, because Prefect would read it as a pattern. An event of another warehouse
    # finds nothing to do.
    triggers:
      - expect: [phosflow.input.new-version]
        parameters:
          paths:
            __prefect_kind: json
            value:
              __prefect_kind: jinja
              template: "{{ event.payload.paths | tojson }}"

  - name: on-demand
    entrypoint: phosflow.flows.study.reanalyse
    work_pool: *pool
    parameters:
      warehouse: "{{ $PHOSFLOW_WAREHOUSE }}"
    concurrency_limit: {limit: 4, collision_strategy: ENQUEUE}
