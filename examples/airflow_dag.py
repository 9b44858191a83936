"""Export, validate, evaluate and push as an Airflow 3 DAG over the command line, which must be on the workers' PATH.

    airflow dags test graphgate --dagfile-path examples/airflow_dag.py --conf '{"source": "/data/model.keras",
        "examples": "/data/eval-*.csv", "label": "late", "config": "/data/gate.pbtxt", "folder": "/data/graphgate"}'

Paths are absolute, and every worker sees the same files there. A run keeps its artifacts in FOLDER/runs/<run id>, and
pushes to FOLDER/serving. A refusal (exit status 3) skips the task and those after it; any other fault fails it.
"""

from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param, task

PARAMETERS = ["source", "examples", "label", "config", "folder"]

# Values reach the shell as variables, never as part of a command, so none can be taken for code.
VARIABLES = {name.upper(): f"{{{{ params.{name} }}}}" for name in PARAMETERS} | {
    "RUN": "{{ params.folder }}/runs/{{ run_id }}",
    "BASELINE": "{{ ti.xcom_pull(task_ids='latest_pushed') }}",
}
JUDGED = '--examples="$EXAMPLES" ${BASELINE:+--baseline="$BASELINE"}'


def graphgate(command: str, arguments: str) -> BashOperator:
    return BashOperator(
        task_id=command,
        bash_command=f"graphgate {command} {arguments}",
        env=VARIABLES,
        append_env=True,
        skip_on_exit_code=3,
    )


@task
def latest_pushed(params=None) -> str:
    """The version now serving, or nothing before the first push."""
    versions = [graph.parent for graph in Path(params["folder"], "serving").glob("*/saved_model.pb*")]
    numbered = [version for version in versions if version.name.isdecimal()]
    return str(max(numbered, key=lambda version: int(version.name), default=""))


# One run at a time, so that no other pushes a model between this one's comparison and its push.
with DAG("graphgate", params={name: Param(type="string") for name in PARAMETERS}, max_active_runs=1):
    (
        latest_pushed()
        >> graphgate("export", '"$SOURCE" --output="$RUN/model" --examples="$EXAMPLES" --label="$LABEL"')
        >> graphgate("validate", f'"$RUN/model" --output="$RUN/validation" {JUDGED}')
        >> graphgate("evaluate", f'--model="$RUN/model" --output="$RUN/evaluation" --config="$CONFIG" {JUDGED}')
        >> graphgate(
            "push",
            '"$RUN/model" --blessing="$RUN/validation" --blessing="$RUN/evaluation" --destination="$FOLDER/serving"',
        )
    )
