from manyway.cli import flags


def command(arguments: flags.Recipe = None) -> None:
    """Sweep the recipe keys in tune.space, and put the best in RUN/model. The same command again resumes."""
    from manyway.spec.recipe import Recipe

    recipe = Recipe.from_arguments(arguments or [])

    from manyway.cli.sweeping import SweepProgress, print_standings
    from manyway.cluster.tune import tune
    from manyway.workflows.sweep.results import write_results

    print_standings(write_results(tune(recipe, SweepProgress())))
