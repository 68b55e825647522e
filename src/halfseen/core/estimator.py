"""scikit-learn's estimator protocol, without the seconds that importing it costs."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self

from halfseen.core.errors import InputError, NotFitted, listing


@dataclass(kw_only=True, eq=False)
class Estimator:
    """Subclasses are dataclasses: the fields are the parameters, and learned names end in `_`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters that the estimator was made with.

        Parameters
        ----------
        deep : bool
            Has no effect; scikit-learn passes it.

        Returns
        -------
        dict
        """
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def set_params(self, **params: Any) -> Self:
        """Change some parameters, for the next fit.

        Parameters
        ----------
        **params
            New values, by the names that the estimator was made with.

        Returns
        -------
        self
        """
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f"No parameter {name!r}. The parameters are {listing(known)}.")
            setattr(self, name, value)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise _not_fitted_error()(
                f"This {type(self).__name__} is not fitted yet. Call fit first."
            )


@cache
def _not_fitted_error() -> type[NotFitted]:
    """An error that is both ours and scikit-learn's, made late to spare the import."""
    from sklearn.exceptions import NotFittedError

    def reduce(error: NotFitted) -> tuple[Any, ...]:
        return NotFitted, error.args  # a class made at run time can't be pickled

    return type("NotFittedError", (NotFitted, NotFittedError), {"__reduce__": reduce})
