"""What readers are told."""

from readerlab.experiment.answer import questions_for
from readerlab.experiment.trial_drawing import spoken
from readerlab.protocols.protocol import Protocol


def instructions(protocol: Protocol) -> str:
    """The task and its costs, in the protocol's own words if it has any, and then how to answer."""
    task, procedure, questions = protocol.task, protocol.common.procedure, questions_for(protocol.condition(None)[1])
    count = "two" if task.alternatives == 2 else task.alternatives
    if task.kind == "rating":
        about = "You will see one image at a time. Some contain a signal and some don't. Rate how sure you are."
        steps = ["Click the scale, or move along it with the Left and Right keys."]
    else:
        shown = "one after the other" if task.in_turn else "at a time"
        about = f"You will see {count} images {shown}. Exactly one contains a signal. Choose it, and guess if you must."
        steps = [
            f"Choose with {'the Left or Right key' if task.alternatives == 2 else 'a number key'}, or click the image."
        ]
    where = "each image" if task.estimates_every_image else "the chosen image"
    for question in questions:
        if question.is_marker:
            what = "the other kind of signal" if question.prefix else "the signal"
            steps.append(
                f"On {where}, click the centre of {what}" + ", and drag out to its edge" * bool(question.size) + "."
            )
        else:
            steps.append(f"For {where}, set the {spoken(question.names[0])} on the slider.")
    if questions and task.estimates_every_image:
        steps.append("Where you think there is no signal, give your best guess at what one would be.")
    steps += ["Rate how sure you are about each image."] * (task.ratings and task.kind != "rating")
    steps += ["Press Return to confirm. Until then, Backspace undoes."] * bool(
        procedure.confirm or questions or task.rated
    )
    told = procedure.instructions or f"{about} {protocol.common.costs.explanation()}"
    listed = "\n".join(f"•  {step}" for step in steps)
    return (
        f"{told.strip()}\n\n{listed}\n\nEach confirmed answer is saved at once. "
        "You can stop with Escape and go on later."
    )
