// Paper cannot be clicked, so everything folded away opens for printing.
{
    let folded = [];
    addEventListener("beforeprint", () => {
        folded = Array.from(document.querySelectorAll("details:not([open])"));
        folded.forEach(details => details.open = true);
    });
    addEventListener("afterprint", () => folded.forEach(details => details.open = false));
}
