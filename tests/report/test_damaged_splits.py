"""The report and `kpn run` agree on which splits are whole."""


def test_a_split_that_was_cut_short_counts_as_missing(reported, kpn):
    methods = {"k-NN": {"select": "nearest"}, "E": {"select": "empirical"}}
    folder, _ = reported(k=[3], list_lengths=[5], methods=methods)
    lists = folder / "splits/shop/seed-0/lists.npy"
    lists.write_bytes(lists.read_bytes()[:200])
    assert "figures/shop/6-mobility.*" in kpn("report", folder).stderr
