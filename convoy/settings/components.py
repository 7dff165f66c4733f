"""Strategy components: parameter declaration, registration by name, and instantiation."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from types import UnionType
from typing import Any, ClassVar, dataclass_transform, get_args, get_type_hints

lazy from numpy.random import Generator, default_rng

from convoy.settings.errors import InputError, format_suggestion
from convoy.settings.seeding import SeedStream, derive_seed

#: role -> name -> class. Defining a subclass with a `name` registers the subclass.
COMPONENT_REGISTRY: dict[str, dict[str, type[Component[Any]]]] = defaultdict(dict)


def parameter(
    default: Any,
    doc: str = "",
    *,
    check: Callable[[Any], Any] | None = None,
    alias_of: str | None = None,
    **limits: float,
) -> Any:
    """Declare a parameter of a component, as the value of an annotated class attribute.

    Args:
        default: The value used when a scenario does not set the parameter.
        doc: The description shown by `convoy list` and the visual server.
        check: A validator that replaces the checks implied by the annotation. It returns the
            validated value or raises `ValueError`.
        alias_of: The dotted key of a nested component's parameter that this parameter sets. The
            visual server shows an alias only if the scenario uses it.
        **limits: Numeric bounds: any of `ge` (≥), `gt` (>), `le` (≤) and `lt` (<).

    Returns:
        A dataclass field whose metadata holds the other arguments.
    """
    metadata = {"doc": doc, "limits": limits, "check": check, "alias_of": alias_of}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(kw_only_default=True, eq_default=False)
class Component[State]:
    """The base class of every strategy: one replaceable component of an agent.

    Annotated class attributes are parameters. Validation, `convoy list` and the visual server's
    controls are derived from them. Each agent of each run gets a new instance. The `me` argument of
    the hooks is the state that the agent may observe.

    A parameter that is annotated with a component class, such as `Estimator`, holds a nested
    component. This class's hooks forward to the nested components, so an override calls `super()`.

    Attributes:
        role: The kind of component, set by each public base class.
        name: The name used in scenarios. Defining it registers the class, and raises `InputError`
            if a built-in strategy of the same role has that name.
        wrapped_distribution: The third-party distribution whose code the component runs, if any.
            Its runs each get their own model, and the manifest records the distribution's version.
        extra_parameters: The scenario keys that are not declared parameters. They are allowed only
            if the class defines the class method `validate_extra_parameters`.
        seed_stream: The key from which `rng` is seeded.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    role: ClassVar[str]
    name: ClassVar[str]
    wrapped_distribution: ClassVar[str | None] = None
    extra_parameters: Mapping[str, Any] = frozendict()
    seed_stream: SeedStream

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(cls, kw_only=True, eq=False)
        if "name" in vars(cls):
            registered_class = COMPONENT_REGISTRY[cls.role].get(cls.name.casefold())
            if registered_class is not None and registered_class.is_builtin():
                raise InputError(
                    f"{cls.__name__}: '{cls.name}' is a built-in {cls.role} strategy; "
                    "set `name` to a different value"
                )
            COMPONENT_REGISTRY[cls.role][cls.name.casefold()] = cls

    @classmethod
    def is_builtin(cls) -> bool:
        """Return whether the class is defined in the `convoy` package."""
        return cls.__module__.startswith("convoy.")

    @classmethod
    def list_distributions(cls, parameters: Mapping[str, Any]) -> list[str]:
        """List the third-party distributions whose versions the manifest records.

        Args:
            parameters: The validated parameters that the scenario sets.

        Returns:
            The distribution names.
        """
        return [cls.wrapped_distribution] if cls.wrapped_distribution else []

    def get_nested_components(self) -> dict[str, Component[State]]:
        """Return parameter name -> instance, for each nested component that is not None."""
        values = ((name, getattr(self, name)) for name in get_nested_roles(type(self)))
        return {name: value for name, value in values if value is not None}

    def set_seed_stream(self, stream: SeedStream) -> None:
        """Set the key of `rng`, and give each nested component a distinct key.

        Args:
            stream: The key.
        """
        self.seed_stream = stream
        if get_nested_roles(type(self)):
            for name, component in self.get_nested_components().items():
                component.set_seed_stream((*stream, name))

    @cached_property
    def rng(self) -> Generator:
        """The component's generator. For one seed and repeat, all sweep points seed it equally."""
        return default_rng(derive_seed(self.seed_stream))

    @property
    def clairvoyant(self) -> bool:
        """Whether `reveal_opponent` is called. The `clairvoyant` result column records this."""
        if not get_nested_roles(type(self)):
            return False
        return any(component.clairvoyant for component in self.get_nested_components().values())

    def reveal_opponent(self, opponent: Any) -> None:
        """Receive the opponent. Called before `start`, and only if `clairvoyant` is true.

        Args:
            opponent: The opposing agent, including its private state.
        """
        for component in self.get_nested_components().values():
            if component.clairvoyant:
                component.reveal_opponent(opponent)

    def start(self, me: State) -> None:
        """Initialize per-negotiation state. Called at the start of each negotiation.

        Args:
            me: The agent's observable state.
        """
        if get_nested_roles(type(self)):
            for component in self.get_nested_components().values():
                component.start(me)

    def end(self, me: State, deal: Any) -> None:
        """Observe the result. Called at the end of each negotiation.

        Args:
            me: The agent's observable state.
            deal: The agreed offer, or None if there is no agreement.
        """
        if get_nested_roles(type(self)):
            for component in self.get_nested_components().values():
                component.end(me, deal)


@cache
def get_parameter_types(component_class: type) -> dict[str, Any]:
    return get_type_hints(component_class)


def _find_nested_roles(component_class: type) -> dict[str, str]:
    """Return parameter name -> role, for each parameter that holds a component."""
    roles = {}
    for field in dataclasses.fields(component_class):
        annotation = get_parameter_types(component_class)[field.name]
        for option in get_args(annotation) if isinstance(annotation, UnionType) else [annotation]:
            if isinstance(option, type) and issubclass(option, Component):
                roles[field.name] = option.role
    return roles


# The annotation is needed because mypy does not consider a component class hashable.
get_nested_roles: Callable[[type], dict[str, str]] = cache(_find_nested_roles)


def find_component_class(role: str, name: str | type) -> type[Component[Any]]:
    """Return the class of `role` that is, or is registered as, `name`."""
    if isinstance(name, type):
        if issubclass(name, Component) and name.role == role:
            return name
        article = "an" if role[0] in "aeiou" else "a"
        raise InputError(
            f"{name.__name__} is not {article} {role} strategy; "
            "subclass the base class of that role"
        )
    classes_by_name = COMPONENT_REGISTRY[role]
    if (component_class := classes_by_name.get(name.strip().casefold())) is None:
        raise InputError(
            f"there is no {role} strategy '{name}'; {format_suggestion(name, classes_by_name)} "
            "(user-defined strategies need --plugin FILE.py)"
        )
    return component_class


def format_value(value: object) -> str:
    """Format `value` as short canonical text: 1 and 1.0 both give `1`."""
    if isinstance(value, ComponentSpec):
        return value.label
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(value + 0.0).removesuffix(".0")
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(format_value, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={format_value(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


@dataclasses.dataclass(frozen=True)
class ComponentSpec[P: Component[Any]]:
    """A component class and its validated parameters from a scenario."""

    component_class: type[P]
    #: The parameters that the scenario sets. A nested component is a `ComponentSpec`.
    parameters: tuple[tuple[str, Any], ...] = ()
    #: The nested components that the scenario does not set, which are not part of `label`.
    nested_defaults: tuple[tuple[str, ComponentSpec[Any]], ...] = ()

    @property
    def name(self) -> str:
        return str(vars(self.component_class).get("name", self.component_class.__name__))

    @cached_property
    def label(self) -> str:
        arguments = ", ".join(f"{key}={format_value(value)}" for key, value in self.parameters)
        return f"{self.name}({arguments})" if arguments else self.name

    @cached_property
    def nested_specs(self) -> dict[str, ComponentSpec[Any]]:
        """Parameter name -> spec, for each nested component."""
        pairs = (*self.nested_defaults, *self.parameters)
        return {name: value for name, value in pairs if isinstance(value, ComponentSpec)}

    @cached_property
    def _extra_parameters(self) -> dict[str, Any]:
        declared_names = {field.name for field in dataclasses.fields(self.component_class)}
        return {name: value for name, value in self.parameters if name not in declared_names}

    @cached_property
    def _factory(self) -> Callable[..., P]:
        arguments = {
            name: value for name, value in self.parameters if name not in self._extra_parameters
        }
        return partial(self.component_class, **arguments)

    def create_component(self, stream: SeedStream) -> P:
        """Return a new instance, with new instances of its nested components."""
        if self.nested_specs:
            nested_components = {
                name: spec.create_component(()) for name, spec in self.nested_specs.items()
            }
            component = self._factory(**nested_components)
        else:
            component = self._factory()
        if self._extra_parameters:
            component.extra_parameters = self._extra_parameters
        component.set_seed_stream(stream)
        return component
