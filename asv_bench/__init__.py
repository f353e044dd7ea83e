"""Workloads, the asv suite over them, and the race against peers.

Peers run this package in an environment without fastclf, and fastclf runs it in one without
them. So no module of the race imports a contender until it is asked to run.
"""
