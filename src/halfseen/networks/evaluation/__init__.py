"""Tests of link models on pairs that were hidden from them."""
