from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

    from manyway.translate.translator import Translator

DIRECTIONS = ("en:*", "*:en")
EXAMPLES = (
    "Enter the address of the device.",
    "The password is not valid, please try again.",
    "My grandmother told us stories about the war.",
)
VERDICT = (
    "This model is small, and has read nothing but the menus and messages of one smart-home program "
    "(Home Assistant, as its community translated it). The scores are for held-out strings of that kind. "
    "On other text, such as the last example, expect nonsense. It shows the pipeline; for real use, "
    "train on your own corpus or fine-tune an imported model."
)


def command(
    minutes: Annotated[float, typer.Option(help="How long to train.")] = 5,
    out: Annotated[str, typer.Option(metavar="DIR", help="The run_dir.")] = "runs/demo",
    serve: Annotated[bool, typer.Option(help="Serve the model afterwards, until Ctrl-C.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Where to serve it, on loopback.")] = 8000,
) -> None:
    """Train English to and from German, Spanish and French on a real corpus, score it and serve it."""
    from rich.console import Console

    from manyway import storage
    from manyway.spec.recipe import Recipe
    from manyway.spec.training import TrainSpec
    from manyway.workflows.demo_corpus import fetch_demo_corpus

    budget = TrainSpec.parse({"minutes": minutes})
    console = Console(markup=False, highlight=False)
    Console(stderr=True).print("Fetching the corpus (73 MB, once) and preparing it", highlight=False)
    train_set, dev_set, test_set = fetch_demo_corpus(storage.join(out, "corpus"))
    data = {"train": train_set, "dev": dev_set, "test": test_set, "directions": DIRECTIONS}
    recipe = Recipe.parse({"run_dir": out, "data": data, "train": budget})

    from manyway.cli.training import train
    from manyway.workflows.evaluate import evaluate
    from manyway.workflows.load import load

    bundle = train(recipe)
    translator = load(bundle)
    console.print("\nHeld-out strings of four words or more:")
    console.print(evaluate(translator, test_set, DIRECTIONS, storage.join(out, "evaluation")).table())
    _show_examples(console, translator)
    console.print(f"\n{VERDICT}\n\nThe model is in {bundle}")
    if serve:
        from manyway.cluster.serve.run import serve_forever
        from manyway.spec.serving import ServeSpec

        serve_forever(ServeSpec.parse({"model": bundle}), port=port, on_ready=_show_request)


def _show_examples(console: "Console", translator: "Translator") -> None:
    translations = translator.translate(list(EXAMPLES), to=["de", "es", "fr"], source="en")
    for index, text in enumerate(EXAMPLES):
        console.print(f"\nen  {text}")
        for language, results in translations.items():
            console.print(f"{language}  {results[index].text}")


def _show_request(url: str) -> None:
    print(
        f"\nServing at {url}; Ctrl-C stops it. Try:\n\n"
        f"  curl {url}/v1/translate -H 'Content-Type: application/json' "
        f"""-d '{{"text": ["{EXAMPLES[0]}"], "target": "de"}}'""",
        flush=True,
    )
