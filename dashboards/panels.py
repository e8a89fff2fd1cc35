"""The few kinds of panel and variable that the dashboards are made of."""

from collections.abc import Iterable

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

PROMETHEUS = model.DataSourceRef(type_val="prometheus", uid="${datasource}")


def board(
    name: str, description: str, variables: Iterable[dashboard.QueryVariable], panels: Iterable[Builder[model.Panel]]
) -> dashboard.Dashboard:
    """Alerts and links depend on its UID."""
    siblings = dashboard.DashboardLink("crashtail").type(model.DashboardLinkType.DASHBOARDS).tags(["crashtail"])
    # The SDK would hide the links in a menu, and its types allow no other place.
    siblings.placement(None)  # type: ignore[arg-type]
    result = (
        dashboard.Dashboard(f"crashtail / {name.capitalize()}")
        .uid(f"crashtail-{name}")
        .description(description)
        .tags(["crashtail"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(siblings.keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(any_of("cluster", "crashtail_build_info"))
    )
    for variable in variables:
        result.with_variable(variable)
    for panel in panels:
        result.with_panel(panel)
    return result


def one_of(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.replace("_", " ").capitalize())
        .datasource(PROMETHEUS)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )


def any_of(label: str, series: str) -> dashboard.QueryVariable:
    """Its "All" also matches series without the label, as `cluster` is where there is only one."""
    everything = model.VariableOption(text="All", value="$__all")
    return one_of(label, series).multi(True).include_all(True).all_value(".*").current(everything)


def number(title: str, description: str, expr: str, alarm: str | None = None) -> stat.Panel:
    """A figure that reads 0 when there is no series, and takes the alarm's colour above that."""
    steps = [model.Threshold(color="green"), model.Threshold(value=1, color=alarm)] if alarm else []
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(PROMETHEUS)
        .with_target(query(f"{expr} or vector(0)").instant())
        .unit("short")
        .decimals(0)
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(
            dashboard.ThresholdsConfig()
            .mode(model.ThresholdsMode.ABSOLUTE)
            .steps(steps or [model.Threshold(color="text")])
        )
        .span(4)
        .height(4)
    )


def totals(crashes: str, recovered: str) -> list[stat.Panel]:
    outlived = "Panics and uncaught exceptions that their container outlived, in the time range."
    return [
        number("Crashes", "Crashes in the time range.", f"sum(increase({crashes}[$__range]))", "orange"),
        number("Recovered panics", outlived, f"sum(increase({recovered}[$__range]))", "yellow"),
    ]


def lines(title: str, description: str, expr: str, legend: str, unit: str = "short") -> timeseries.Panel:
    """A graph that draws a line at 0 when there is no series."""
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(PROMETHEUS)
        .with_target(query(expr).range().legend_format(legend))
        .with_target(query(f"vector(0) unless on () ({expr})", "B").range().legend_format("none"))
        .unit(unit)
        .min(0)
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(
            common.VizLegendOptions()
            .show_legend(True)
            .display_mode(style.LegendDisplayMode.LIST)
            .placement(style.LegendPlacement.BOTTOM)
        )
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
        .span(12)
        .height(8)
    )


def stacked(title: str, description: str, expr: str, legend: str) -> timeseries.Panel:
    return (
        lines(title, description, expr, legend)
        .stacking(common.StackingConfig().mode(style.StackingMode.NORMAL))
        .line_interpolation(style.LineInterpolation.STEP_AFTER)
        .fill_opacity(40)
        .decimals(0)
    )


def bars(title: str, description: str, counter: str, by: list[str]) -> timeseries.Panel:
    """How often a counter moved in each step. A step must hold two scrapes."""
    expr = f"sum by ({', '.join(by)}) (increase({counter}[$__interval])) > 0"
    legend = "/".join(f"{{{{{label}}}}}" for label in by)
    panel = stacked(title, description, expr, legend)
    return panel.draw_style(style.GraphDrawStyle.BARS).fill_opacity(80).interval("2m").max_data_points(180)


def rows(title: str, description: str, expr: str, labels: list[str], value: str, unit: str, empty: str) -> table.Panel:
    """A table of the labels and the value, largest value first. Its cells are plain text, never markup."""
    columns = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate(["Value", *labels])},
        "renameByName": {"Value": value},
    }
    # The text for an empty table would also fill every empty cell.
    blank_cells = [setting("noValue", "-")]
    return (
        table.Panel()
        .title(title)
        .description(description)
        .datasource(PROMETHEUS)
        .with_target(query(expr).instant().format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=columns))
        .sort_by([common.TableSortByFieldState().display_name(value).desc(True)])
        .override_by_name(value, [setting("unit", unit), setting("custom.width", 140)])
        .override_by_field_type("string", blank_cells)
        .filterable(True)
        .inspect(True)
        .no_value(empty)
        .span(24)
        .height(8)
    )


def query(expr: str, ref: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(PROMETHEUS).expr(expr).ref_id(ref)


def setting(name: str, value: object) -> model.DynamicConfigValue:
    return model.DynamicConfigValue(id_val=name, value=value)


def sightings(selector: str, by: list[str], window: str = "$__range", seconds: str = "$__range_s") -> str:
    """When each bug was last seen in the window, in milliseconds, with the words of that sighting."""
    identity = ", ".join([*by, "container", "type", "fingerprint"])
    seen = f"max_over_time(crashtail_last_seen_timestamp_seconds{{{selector}}}[{window}]) > time() - {seconds}"
    return f"1000 * topk by ({identity}) (1, max by ({identity}, cause, summary, culprit, image, revision) ({seen}))"
