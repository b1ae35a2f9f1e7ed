"""Situations on walkers, cars, wheeled robots and drones, each filtered, smoothed and live.

It uses the public API alone and default settings, so that any two versions can be compared.
"""
