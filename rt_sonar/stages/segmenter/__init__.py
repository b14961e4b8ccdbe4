"""The second stage, which finds echoes in sound, measures them and groups them into trains."""
