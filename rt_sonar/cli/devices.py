"""`rt-sonar devices`"""

import logging

import click


@click.command()
def devices() -> None:
    """List the capture devices, by the names that --device takes."""
    from rt_sonar.sources.live.backends import offers

    found = offers()
    for device, offer in found.items():
        click.echo(device.name)
        for line in filter(None, (device.description, offer)):
            click.echo(f"    {line}")
    if not found:
        logging.getLogger(__name__).warning(
            "no capture device was found: plug one in, or pipe samples from the ADC's own program "
            "into `rt-sonar live --stdin`"
        )
