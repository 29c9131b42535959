"""Each alert fires on its fault and on no other, in promtool, and has a runbook."""

import re
import subprocess

import pytest
import yaml

from tests.support.cluster_tools import CHART, server_program
from tests.support.needs import ROOT

ALERTS = CHART / "files/alerts.yaml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]}
MINUTES = 8 * 60
CAMERA = 'herd="north", camera="trough", pod='

# Each series' value and what it gains a minute. The second gateway does not hold the camera.
HEALTHY = {
    **{f'up{{job="herdsight-{name}"}}': (1, 0) for name in ("gateway", "detection", "reid", "tracking", "triton")},
    'herdsight_database_up{job="herdsight-gateway"}': (1, 0),
    'herdsight_database_up{job="herdsight-reid"}': (0, 0),
    'herdsight_calls_total{job="herdsight-detection", method="Detect", code="OK"}': (0, 900),
    'herdsight_calls_total{job="herdsight-gateway", method="GetHerd", code="UNAUTHENTICATED"}': (0, 50),
    'herdsight_reload_failing{file="settings"}': (0, 0),
    'herdsight_certificate_expiry_timestamp_seconds{job="herdsight-gateway"}': (90 * 86400, 0),
    'herdsight_certificate_expiry_timestamp_seconds{job="herdsight-reid"}': (0, 0),
    f'herdsight_camera_frame_age_seconds{{{CAMERA}"a"}}': (1, 0),
    f'herdsight_camera_frame_age_seconds{{{CAMERA}"b"}}': (0, 60),
    f'herdsight_camera_clock_skew_seconds{{{CAMERA}"a"}}': (-2, 0),
    'herdsight_frames_total{herd="north", status="tracked"}': (0, 900),
    'herdsight_sightings_total{herd="north", known="true"}': (0, 900),
    'herdsight_animals_seen{herd="north"}': (10, 0),
    'herdsight_animals_seen{herd="of no known size"}': (1, 0),
    'herdsight_herd_size{herd="north"}': (10, 0),
}
NORTH, DETECTION = {"herd": "north"}, {"job": "herdsight-detection"}
DETECT = 'herdsight_calls_total{job="herdsight-detection", method="Detect", code='
EXPIRY = 'herdsight_certificate_expiry_timestamp_seconds{job="herdsight-detection"}'

# The alert, the series that changes (None if it is gone), and the alert's labels and value.
FAULTS = [
    ("ComponentDown", 'up{job="herdsight-detection"}', None, DETECTION, ""),
    ("PodDown", 'up{job="herdsight-detection", pod="b"}', (0, 0), DETECTION, "1"),
    ("DatabaseDown", 'herdsight_database_up{job="herdsight-gateway"}', (0, 0), {}, ""),
    ("CallsFailing", DETECT + '"UNAVAILABLE"}', (0, 100), DETECTION, "10%"),
    ("DetectorOverloaded", DETECT + '"RESOURCE_EXHAUSTED"}', (0, 100), {}, "10%"),
    ("ReloadFailing", 'herdsight_reload_failing{file="settings"}', (1, 0), {"file": "settings"}, ""),
    ("CertificateExpiring", EXPIRY, (7 * 86400, 0), DETECTION, ""),
    ("CameraStalled", f'herdsight_camera_frame_age_seconds{{{CAMERA}"a"}}', (0, 60), NORTH, "1"),
    ("ClockSkew", f'herdsight_camera_clock_skew_seconds{{{CAMERA}"a"}}', (-3600, 0), NORTH, "1"),
    ("FramesDropped", 'herdsight_frames_total{herd="north", status="dropped"}', (0, 300), NORTH, "25%"),
    ("FramesFailing", 'herdsight_frames_total{herd="north", status="failed"}', (0, 100), NORTH, "10%"),
    ("ManyUnknown", 'herdsight_sightings_total{herd="north", known="false"}', (0, 900), NORTH, "50%"),
    ("AnimalsMissing", 'herdsight_animals_seen{herd="north"}', (7, 0), NORTH, "70%"),
]


def firing(alert, labels, value):
    def fill(text):
        text = re.sub(r"{{ \$labels.(\w+) }}", lambda name: labels[name[1]], text)
        return re.sub(r"{{ \$value.*? }}", value, text)

    annotations = {name: fill(text) for name, text in RULES[alert]["annotations"].items()}
    return [{"exp_labels": labels | RULES[alert]["labels"], "exp_annotations": annotations}]


def scenario(series, expected):
    """Nothing fires in the first minute, and in the end only what is expected does."""
    return {
        "interval": "1m",
        "input_series": [
            {"series": name.replace("{", '{namespace="herdsight", '), "values": "{}+{}x{}".format(*course, MINUTES)}
            for name, course in series.items()
            if course
        ],
        "alert_rule_test": [
            {"eval_time": f"{minute}m", "alertname": alert, "exp_alerts": alerts.get(alert, [])}
            for minute, alerts in ((1, {}), (MINUTES, expected))
            for alert in RULES
        ],
    }


def test_each_alert_fires_on_its_own_fault_alone(tmp_path):
    assert {f"Herdsight{name}" for name, *_ in FAULTS} == set(RULES)
    scenarios = [scenario(HEALTHY, {})]
    for name, series, course, labels, value in FAULTS:
        alert = f"Herdsight{name}"
        scenarios.append(scenario(HEALTHY | {series: course}, {alert: firing(alert, labels, value)}))
    plan = {"rule_files": [str(ALERTS)], "evaluation_interval": "5m", "tests": scenarios}
    (tmp_path / "plan.yaml").write_text(yaml.safe_dump(plan, width=1000))
    command = [server_program("promtool"), "test", "rules", tmp_path / "plan.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("alert", RULES)
def test_each_alert_has_a_runbook(alert):
    page, _, anchor = RULES[alert]["annotations"]["runbook_url"].partition("#")
    assert anchor == alert.lower()
    section = (ROOT / page).read_text().partition(f"\n## {alert}\n")[2].partition("\n## ")[0]
    assert re.findall(r"\*\*(\w+)\.\*\*", section) == ["Meaning", "Impact", "Diagnosis", "Mitigation"]
