"""Plans that are staged or wait for a request, whoever made them, with their price."""

from textual.geometry import Size

from aperture_ctx.engine.ids import name, parse_spans
from aperture_ctx.engine.protocol.records import Actions, PlanInfo
from aperture_ctx.engine.words import Actor
from aperture_ctx.tui.dashboard.documents import price_parts, quality_line
from aperture_ctx.tui.dashboard.lines import Line, Span, clip, fitting, hint, joined, spread
from aperture_ctx.tui.dashboard.mirror import Mirror
from aperture_ctx.tui.dashboard.panel import Panel
from aperture_ctx.tui.dashboard.vocabulary import ACTORS

GAP = Span("  ")
INVITATION = "No plan. Move to a block, or select some, and press an action's key: its price appears here."
ANY_BLOCK = 10**9


def by_action(actions: Actions) -> dict[str, list[str]]:
    named = {action: getattr(actions, action) for action in actions.__struct_fields__}
    named["compress"] = [ids for compress in actions.compress for ids in compress.ids]
    return {action: ids for action, ids in named.items() if ids}


def named_blocks(spans: list[str], mirror: Mirror) -> list[str]:
    """The ids in these ranges, as far as the dashboard knows of blocks."""
    end = mirror.last_number + 1
    return [name(number) for span in parse_spans(spans, ANY_BLOCK) for number in range(span.start, min(span.stop, end))]


def staged_blocks(plans: list[PlanInfo], mirror: Mirror) -> dict[str, str]:
    """Block id -> the action that waits for it."""
    staged = (pair for plan in plans for pair in by_action(plan.actions).items())
    return {id: action for action, spans in staged for id in named_blocks(spans, mirror)}


class PlanPanel(Panel):
    def __init__(self, mirror: Mirror) -> None:
        super().__init__(self._lines)
        self._mirror = mirror
        self.preferred = Actor.USER

    @property
    def staged(self) -> list[PlanInfo]:
        return [plan for plan in self._mirror.plans if plan.status == "staged"]

    @property
    def chosen(self) -> PlanInfo | None:
        """The staged plan that commit and discard apply to."""
        return min(self.staged, key=lambda plan: plan.by is not self.preferred, default=None)

    def choose_next(self) -> None:
        if chosen := self.chosen:
            self.preferred = self.staged[(self.staged.index(chosen) + 1) % len(self.staged)].by
            self.redraw()

    def _lines(self, size: Size) -> list[Line]:
        width, chosen = size.width, self.chosen
        lines = []
        if waiting := [plan for plan in self._mirror.plans if plan.status == "committed"]:
            last, earlier = waiting[-1], f" and {len(waiting) - 1} more" if waiting[1:] else ""
            notes = [[Span(clip(text, width), "muted")] for text in (last.when, last.reason) if text]
            said = joined([[*_headline(last, "green bold", width), Span(earlier)], quality_line(last.quality), *notes])
            lines.append(spread(said, hint("u", "undo"), width))
        lines += [
            spread(_headline(plan, "bold", width), hint("w", "switch"), width)
            for plan in self.staged
            if plan is not chosen
        ]
        if chosen:
            keys = joined([hint("c", "commit"), hint("d", "discard"), hint("i", "more")], GAP)
            lines.append(spread(_headline(chosen, "amber bold", width), keys, width))
            lines.append(fitting(price_parts(chosen.price), width))
            skips = [Span(f"skips {clip('; '.join(chosen.skipped), width)}", "amber")] if chosen.skipped else []
            why = [Span(clip(chosen.reason, width), "muted")] if chosen.reason and chosen.by is not Actor.USER else []
            if remarks := joined([quality_line(chosen.quality), why, skips]):
                lines.append(spread(remarks, [], width))
        # Where there is room the panel is always there, so that the list does not jump when a plan begins.
        return lines or ([[Span(INVITATION, "muted")]] if self.screen.has_class("-tall") else [])


def _headline(plan: PlanInfo, ink: str, width: int) -> Line:
    does = ", ".join(plan.done or (f"{action} {' '.join(ids)}" for action, ids in by_action(plan.actions).items()))
    return [Span(f"{plan.status.capitalize()} by {ACTORS[plan.by]}: ", ink), Span(clip(does or plan.reason, width))]
