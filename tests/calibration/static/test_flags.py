from ctm_stream.calibration.static.screen import flags_of


def test_a_low_correlation_is_judged_by_the_answers_behind_it():
    assert flags_of(400, 200, 0.02, False) == ("weak",)
    assert flags_of(400, 200, 0.02, False, tested=48) == ()
