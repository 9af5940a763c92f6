"""A job as a list of steps, each of which gives one part of the run's tables."""

import inspect
import itertools
import json
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pydantic import ValidationError

import rayising as ri
from rayising.core.errors import InputError, check_call, check_names, without_secrets
from rayising.core.model import IsingModel
from rayising.core.result import Result
from rayising.core.seeds import derive
from rayising.data.source import Source
from rayising.inference.methods import ANALYSES, find_analysis, find_method, tests
from rayising.io.paths import blaming
from rayising.studies import jobs, power
from rayising.studies.inputs import Inputs
from rayising.studies.monitoring import Schedule, distance_work, monitor_work
from rayising.studies.tables import answer_tables, named

Tables = dict[str, pa.Table]


@dataclass(frozen=True)
class Step:
    """`run` gives the step's tables by name, and a few lines for the user."""

    name: str
    run: Callable[[], tuple[Tables, str]]


def plan(job: jobs.Job, inputs: Inputs, seed: int, drawn: jobs.Data, schedule: Schedule | None = None) -> list[Step]:
    """The job's tests or grid cells. `drawn` is where its [sample] will be.

    All that can be checked without data is checked here, before any work.
    """
    if job.studies:
        cells = [cell for index, study in enumerate(job.studies) for cell in _cells(study, index)]
        _check_distinct([cell.name for cell in cells])
        grid = _grid_columns(cells)
        return [step for row, cell in enumerate(cells) for step in _cell_steps(cell, grid.slice(row, 1), inputs, seed)]
    steps = []
    for index, test in enumerate(job.tests):
        with blaming(f"tests[{index + 1}]"):
            check_names([test.test], [analysis.name for analysis in ANALYSES], "test")
            data = test.data or job.data or drawn
            if test.test in tests():
                steps.append(_test_step(test, data, inputs, seed))
            elif find_analysis(test.test).second_input == "model":
                steps.append(_measuring_step(test, data, inputs, seed, schedule))
            else:
                steps.append(_analysis_step(test, data, inputs, seed))
    _check_distinct([step.name for step in steps])
    return steps


def _check_distinct(names: list[str]) -> None:
    name, count = max(Counter(names).items(), key=lambda item: item[1], default=("", 0))
    if count > 1:
        raise InputError(f"{count} tests or studies are called {name!r}. Give each a name of its own.")


def _find_test(name: str, options: dict[str, Any]) -> tuple[Callable[..., Result], dict[str, Any]]:
    """The test of that name in the table of methods, and the options as it takes them."""
    check_names([name], tests(), "test")
    find_method(name, options.get("method", "auto"))
    test = tests()[name].load()
    if name == "property" and isinstance(options.get(key := list(inspect.signature(test).parameters)[1]), str):
        try:
            options = options | {key: pkgutil.resolve_name(options[key])}
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f'{key} must name a function, as "module:function": {error}.') from None
    check_call(test, 1 if tests()[name].second_input is None else 2, options, f"{name} option")
    return test, options


def _test_step(spec: jobs.Test, data: jobs.Data, inputs: Inputs, seed: int) -> Step:
    test, options = _find_test(spec.test, spec.options)
    for key, kind in (("against", "model"), ("other", "samples")):
        owners = [name for name, analysis in tests().items() if analysis.second_input == kind]
        if (getattr(spec, key) is None) == (spec.test in owners):
            raise InputError(f"The {' or '.join(owners)} test, and no other, takes {key}.")
    opens = [inputs.data(data, seed), *([inputs.data(spec.other, seed, "other")] if spec.other else [])]
    models = [inputs.model(spec.against, seed)] if spec.against else []
    name = spec.name or " ".join([spec.test, *([str(options["method"])] if "method" in options else [])])

    def run() -> tuple[Tables, str]:
        result = test(*(opened() for opened in opens), *models, **({"seed": seed} | options))
        tables, text = answer_tables(spec.test, result)
        return named(name, tables), text

    return Step(name, run)


def _measuring_step(spec: jobs.Test, data: jobs.Data, inputs: Inputs, seed: int, schedule: Schedule | None) -> Step:
    if spec.against is None or spec.other is not None:
        raise InputError(f"The {spec.test} step takes a model as against, and no other.")
    model = inputs.model(spec.against, seed)
    opened = inputs.data(data, seed)
    name = spec.name or spec.test
    if spec.test == "monitor":
        work = monitor_work(model, spec.options, seed, name, schedule)
    else:
        work = distance_work(model, spec.options, seed)

    def run() -> tuple[Tables, str]:
        tables, text = work(opened())
        return named(name, tables), text

    return Step(name, run)


def _analysis_step(spec: jobs.Test, data: jobs.Data, inputs: Inputs, seed: int) -> Step:
    """A step that is not a test. If its function takes `against`, the step may have a model or other data."""
    function = find_analysis(spec.test).load()
    parameters = inspect.signature(function).parameters
    check_call(function, 1, spec.options, f"{spec.test} option")
    n_given = (spec.against is not None) + (spec.other is not None)
    if "against" in spec.options or n_given > ("against" in parameters):
        allowed = "either against or other, beside its options" if "against" in parameters else "no against or other"
        raise InputError(f"The {spec.test} step takes {allowed}.")
    options = ({"seed": seed} if "seed" in parameters else {}) | spec.options
    columns = options.pop("covariates", ())
    opens = [inputs.data_with_covariates(data, columns, seed)]
    if spec.other is not None:
        opens.append(inputs.data_with_covariates(spec.other, columns, seed, "other"))
    if spec.against is not None:
        options["against"] = inputs.model(spec.against, seed)
    name = spec.name or spec.test

    def run() -> tuple[Tables, str]:
        sources, covariates = zip(*(opened() for opened in opens), strict=True)
        further = {} if spec.other is None else {"against": sources[1]}
        if columns:
            further["covariates"] = covariates[0] if spec.other is None else covariates
        tables, text = answer_tables(spec.test, function(sources[0], **options, **further))
        return named(name, tables), text

    return Step(name, run)


@dataclass(frozen=True)
class _Cell:
    """One curve of a study: everything is fixed but the sample size."""

    study: jobs.Study
    where: str
    name: str
    model: dict[str, Any]
    options: dict[str, Any]
    columns: dict[str, Any]


def _cells(study: jobs.Study, index: int) -> Iterator[_Cell]:
    axes = [(part, key, values) for part in ("model", "options") for key, values in getattr(study.vary, part).items()]
    for chosen in itertools.product(*(values for _, _, values in axes)):
        parts = {"model": dict(study.model), "options": dict(study.options)}
        varied: dict[str, Any] = {}
        for (part, key, _), value in zip(axes, chosen, strict=True):
            parts[part][key] = value
            taken = key in ("name", "test", "found", *power.SCHEMA.names, *varied)
            varied[f"{part}_{key}" if taken else key] = value
        varied = {key: without_secrets(value) if isinstance(value, str) else value for key, value in varied.items()}
        name = ", ".join([study.name or study.test, *(f"{key}={value}" for key, value in varied.items())])
        fixed = {"family": parts["model"].get("family"), "method": parts["options"].get("method", "auto")}
        columns = {"name": name, "test": study.test, **fixed, **varied}
        yield _Cell(study, f"studies[{index + 1}]", name, parts["model"], parts["options"], columns)


def _grid_columns(cells: list[_Cell]) -> pa.Table:
    """One row a cell, so that all parts have one schema. Values other than plain numbers are text."""
    columns = {}
    for key in dict.fromkeys(key for cell in cells for key in cell.columns):
        values = [cell.columns.get(key) for cell in cells]
        kinds = {type(value) for value in values if value is not None}
        plain = kinds == {bool} or (kinds and kinds <= {int, float})
        texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
        columns[key] = pa.array(values) if plain else pa.array(texts, pa.string())
    return pa.table(columns)


def _with_model(test: Callable[..., Result], model: IsingModel, data: Source, **options: Any) -> Result:
    return test(data, model, **options)


def _with_draws(test: Callable[..., Result], model: IsingModel, data: Source, *, seed: int, **options: Any) -> Result:
    return test(data, ri.sample(model, data.n_samples, seed=derive(seed, "other")), seed=seed, **options)


def _cell_steps(cell: _Cell, row: pa.Table, inputs: Inputs, seed: int) -> list[Step]:
    study = cell.study
    with blaming(cell.where):
        try:
            truth = inputs.model(jobs.Model.model_validate(cell.model), seed)
        except ValidationError as error:
            raise InputError(f"model: {jobs.explain(error)}") from None
        test, options = _find_test(study.test, cell.options)
        if second_input := tests()[study.test].second_input:
            against = truth if study.against is None else inputs.model(study.against, seed)
            test = partial(_with_model if second_input == "model" else _with_draws, test, against)
        elif study.against is not None:
            raise InputError("Only the identity and two-sample tests take against.")
    settings = {"replicates": study.replicates, "seed": seed}
    settings |= {key: value for key, value in options.items() if key in ("alpha", "seed")}
    test = partial(test, **{key: value for key, value in options.items() if key not in settings})

    def run(find: Callable[..., pa.Table], goal: dict[str, Any]) -> tuple[Tables, str]:
        table = find(test, truth, **goal, **settings)
        columns = [pa.repeat(column[0], len(table)) for column in row.columns]
        results = pa.table([*columns, *table.columns], [*row.column_names, *table.column_names])
        return {"results": results}, _describe(table)

    if study.search is not None:
        return [Step(cell.name, partial(run, power.required_samples, study.search.model_dump()))]
    sizes = study.n_samples if isinstance(study.n_samples, list) else [study.n_samples]
    return [Step(cell.name, partial(run, power.power, {"n_samples": k})) for k in dict.fromkeys(sizes)]


def _describe(table: pa.Table) -> str:
    rows = [row for row in table.drop_columns("pvalues").to_pylist() if row.get("found", True)]
    if not rows:
        return f"that power was not reached by {table['n_samples'][-1].as_py():,} samples"
    text = "{n_samples:,} samples reject at a rate of {power:.3f} ({low:.3f} to {high:.3f})"
    if rows[0]["refusals"]:
        text += ", {refusals:,} refused"
    return text.format(**rows[0])
