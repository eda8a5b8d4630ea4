"""Did the rate change, when, and how?"""
