"""scikit-learn's estimator protocol, without the seconds that importing it costs."""

from dataclasses import dataclass, fields
from typing import Any, Self

from halfseen.core.errors import InputError, listing


@dataclass(kw_only=True, eq=False)
class Estimator:
    """Subclasses are dataclasses: the fields are the parameters, and learned names end in `_`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def set_params(self, **params: Any) -> Self:
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise InputError(f"No parameter {name!r}. The parameters are {listing(known)}.")
            setattr(self, name, value)
        return self

    def _require_fitted(self) -> None:
        if not any(name.endswith("_") for name in vars(self)):
            raise InputError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
