from pathlib import Path


def shown(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_inspect_shows_the_reading_the_drops_and_the_counts(kpn):
    # Seven users share an item, so each has six candidates. The eighth shares nothing.
    rows = [f"u{user};x;4,5;2024-01-25;" for user in range(7)] + ["v;y;1;2024-03-01;"] * 2
    Path("f.csv").write_text("\n".join(["Shop", "Customer;SKU;Stars;Date;Note", *rows]))
    assert set(shown(kpn("inspect", "f.csv"))) >= {
        "form text separated by ';', utf-8",
        "header line 2",
        "user column 'Customer'",
        "ignored 'Note'",
        "1 dropped as repeating a user and item: the latest counts. A temporal split may drop "
        "fewer, since it keeps the latest in each part.",
        "ratings 8",
        "items 2, such as 'x', 'y'",
        "density 50%",
        "rating scale 1 to 4.5, 2 distinct values, mean 4.06",
        "times 2024-01-25 to 2024-03-01",
        "k = 5 7 (88%)",
        "k = 10 0 (0%)",
    }
    assert "rating scale all 1" in shown(kpn("inspect", "f.csv", "--read", "rating=null"))


def test_inspect_takes_a_known_name(kpn):
    assert "ratings 36,000" in shown(kpn("inspect", "synthetic"))
    assert "Did you mean 'synthetic'?" in kpn("inspect", "synthetc", fails=True).stderr
    assert "a.csv does not exist" in kpn("inspect", "a.csv", fails=True).stderr
