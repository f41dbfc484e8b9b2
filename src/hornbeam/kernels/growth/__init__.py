"""The one tree grower. Start at `loop.py`; `state.py` names everything that it works on."""
