"""From raw records to valid events: `mapping` finds the fields, and `validate` checks them.

A record decodes the same alone and in any batch, and a bad one never harms its neighbours.
"""
