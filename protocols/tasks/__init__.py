"""The `[task]` table: a class for each paradigm, which knows its trials, questions, answers and table.

A protocol can name each paradigm that is imported here, and the protocol reference lists them in this order.
"""

# isort: off
from readerlab.protocols.tasks.task import AnyTask, Task
from readerlab.protocols.tasks.forced_choice import ForcedChoice
from readerlab.protocols.tasks.single_images import image_names
from readerlab.protocols.tasks.rating import Rating
from readerlab.protocols.tasks.free_response import MARK_RADIUS, FreeResponse

__all__ = ["MARK_RADIUS", "AnyTask", "ForcedChoice", "FreeResponse", "Rating", "Task", "image_names"]
