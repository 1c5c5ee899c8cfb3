"""The protocol in dicts and loops, with exact fractions where that is practical.

It shares no code with kpn_cli, only conventions: the random streams, the tie orders, and the order
of an urn's entries. Ratings are `{user: {item: rating}}`, and a method is its keys in a config.
`bridge` alone imports kpn_cli, to hand the same input to both.
"""
