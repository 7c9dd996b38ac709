"""Sentences on a cross-validation of models."""

from forreal._utils.formatting import format_count, format_list
from forreal.model_selection.evaluation import Evaluation


def describe_evaluation(evaluation: Evaluation) -> list[str]:
    answers = format_count(evaluation.answer_count, "answer")
    students = format_count(evaluation.student_count, "student")
    folds = format_count(evaluation.fold_count, "fold")
    sentences = [f"{answers} by {students}, held out by {evaluation.split} in {folds}."]
    if len(evaluation.models) > 1:
        lead = _describe_lead(evaluation.find_close_models())
        sentences.append(f"{evaluation.best} has the lowest log loss. {lead}")
    if evaluation.models["realism_auc"].count():
        sentences.append("The realism AUC is best at 0.5: simulated and real students look alike.")
    return sentences


def _describe_lead(close_models: list[str] | None) -> str:
    if close_models is None:
        return "There are too few students to say if its lead is real."
    if close_models:
        return f"Its lead over {format_list(close_models)} could be chance."
    return "Its lead is clear."
