from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from tests.input.readers import Classifier, Regressor


@parametrize_with_checks([Regressor(), Classifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_in_the_words_of_scikit_learn():
    check_dataframe_column_names_consistency("Regressor", Regressor())
