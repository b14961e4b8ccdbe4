"""Watching and reviewing in Firefox. It is slow to start, so one visit does both."""

from collections import Counter

from firefox import firefox
from streams import alike, opened, reviewed_labels, train

from rt_sonar.events.messages import ChannelStatus, Status


def test_watching_and_reviewing_work_in_firefox(serve, new_station, log_of, tmp_path):
    station, db = new_station(), log_of(alike(9, used=0))
    with firefox(tmp_path / "profile") as tab:
        tab.call("browsingContext.setViewport", context=tab.context, viewport={"width": 1360, "height": 2400})
        tab.open(serve(station.endpoint, db=db) + "?order=oldest")
        station.publish([opened()])
        tab.click("#alert-labels label", "saline")
        tab.expect("#logbook-entries", "Alerts on saline")
        deaf = Status("a.wav", 2.0, None, [ChannelStatus(2, None, None, None, 0, dead=True)], 0, 0, 0)
        station.publish([*train(0, 1.0), deaf])
        tab.expect("#timeline canvas")
        tab.expect(".banner", "No signal on channel 2")
        tab.click("#listen")
        tab.click(".banner button", "saline detected")
        tab.expect("#logbook-entries", "acknowledged")

        tab.click("#entries button")
        tab.expect("#course-level canvas")
        tab.type("nseal\n")
        tab.expect("#review-title", "Train 1")
        tab.type("0")
        tab.expect("#review-title", "Train 2")
        tab.click("#as-groups")
        tab.expect("#review-title", "Group 1")
        tab.click("#cards input")
        tab.type("1")
        tab.expect("#left", "1 of 9 trains left")
        assert tab.complaints == []
    assert reviewed_labels(db)[:2] == ["seal", "unknown"]
    assert Counter(reviewed_labels(db)[2:]) == {"seal": 6, None: 1}
